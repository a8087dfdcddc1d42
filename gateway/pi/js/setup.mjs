// Sets a session up from pi's command-line arguments, as `pi --mode rpc` would. Left to itself,
// pi's SDK trusts every project folder and has none of the built-in extensions.

import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { askAboutTrust, usersExtensions } from "./extensions.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/** @typedef {ReturnType<typeof Pi.parseArgs>} Args */
/** @typedef {{ closed: AbortSignal, onQueued: (isWaiting: boolean) => void }} Caller */

const LLAMA = "llama.cpp";
const MODEL_FILES = ["auth.json", "models.json", "models-store.json"];

/** pi would refuse to start with this setup. */
export class BrokenSetup extends Error {}

/** Node keeps one copy of this file for the whole process, and so one copy of its state. */
export class SharedModule extends Error {}

export class SessionFactory {
  #sdk;
  #agentDir;
  #builtIn;
  #modules;
  #emptyLoader;
  #isCacheInUse = false;
  /** @type {Promise<unknown>} */
  #lastTurn = Promise.resolve();
  /** @type {{ version: string, runtime: Pi.ModelRuntime } | undefined} */
  #commonModels;

  /**
   * @param {typeof Pi} sdk
   * @param {Pi.ModelRegistry} hostModels
   * @param {import("./extensions.mjs").SharedModules} modules
   */
  constructor(sdk, hostModels, modules) {
    this.#modules = modules;
    this.#sdk = sdk;
    this.#agentDir = sdk.getAgentDir();
    // The SDK does not export this extension, so its provider is taken from the host's own copy.
    const llama = hostModels.getRegisteredNativeProvider(LLAMA);
    /** @type {Pi.ExtensionFactory} */
    const registerLlama = (pi) => llama && pi.registerProvider(llama);
    this.#builtIn = () => [
      { name: LLAMA, factory: registerLlama },
      { name: "codemode", factory: sdk.createCodemodeExtension(), replaceable: true },
      { name: "tool-search", factory: sdk.createToolSearchExtension(), replaceable: true },
      { name: "mcp", factory: sdk.createMcpExtension(), replaceable: true },
    ];
    this.#emptyLoader = new sdk.DefaultResourceLoader({
      cwd: process.cwd(),
      agentDir: this.#agentDir,
      settingsManager: sdk.SettingsManager.inMemory({}, { projectTrusted: false }),
      noExtensions: true,
      noSkills: true,
      noPromptTemplates: true,
      noThemes: true,
      noContextFiles: true,
    });
  }

  /**
   * Load a session file, or with no path make a session that is never saved.
   *
   * @param {string[]} argv
   * @param {string | null} path
   * @param {Caller} caller
   */
  open(argv, path, caller) {
    const { SessionManager, createAgentSessionRuntime, parseArgs } = this.#sdk;
    const sessionManager = path ? SessionManager.open(path) : SessionManager.inMemory();
    const args = parseArgs(argv);
    return createAgentSessionRuntime((target) => this.#create(args, target, caller), {
      cwd: sessionManager.getCwd(),
      agentDir: this.#agentDir,
      sessionManager,
    });
  }

  /**
   * Return the files of the user's own extensions, and whether the session has MCP servers.
   *
   * @param {Pi.AgentSessionServices} services
   */
  describe({ cwd, resourceLoader, settingsManager }) {
    const folders = [this.#agentDir];
    if (settingsManager.isProjectTrusted()) folders.push(join(cwd, this.#sdk.CONFIG_DIR_NAME));
    const hasMcp =
      folders.some((folder) => namesServer(join(folder, "mcp.json"))) ||
      resourceLoader.getExtensions().runtime.mcpServers.list().length > 0;
    return { extensions: usersExtensions(resourceLoader), hasMcp };
  }

  /**
   * @param {Args} args
   * @param {Parameters<Pi.CreateAgentSessionRuntimeFactory>[0]} target
   * @param {Caller} caller
   */
  async #create(args, { cwd, sessionManager, sessionStartEvent }, caller) {
    const services = await this.#inTurn(() => this.#load(args, cwd), caller);
    const choice = await this.#chooseModel(args, services);
    if (sessionManager.getEntries().length > 0) {
      // pi would restore the model last used, but the gateway counts from a new session's.
      const { session } = await this.#sdk.createAgentSessionFromServices({
        services: { ...services, resourceLoader: this.#emptyLoader },
        sessionManager: this.#sdk.SessionManager.inMemory(cwd),
        noTools: "all",
        ...choice,
      });
      Object.assign(choice, { model: session.model, thinkingLevel: session.thinkingLevel });
      session.dispose();
    }
    caller.closed.throwIfAborted(); // The next step may write to the history.
    const created = await this.#sdk.createAgentSessionFromServices({
      services,
      sessionManager,
      sessionStartEvent,
      tools: args.tools,
      excludeTools: args.excludeTools,
      noTools: args.noTools ? "all" : undefined,
      ...choice,
    });
    return { ...created, services, diagnostics: services.diagnostics };
  }

  /**
   * Do one load at a time, since pi's cache of extensions is global. Running turns get a word in
   * between two loads, and a load that hangs holds up the rest only until its session is closed.
   *
   * @template T
   * @param {() => Promise<T>} load
   * @param {Caller} caller
   * @returns {Promise<T>}
   */
  #inTurn(load, { closed, onQueued }) {
    onQueued(true);
    const result = this.#lastTurn.then(() => {
      closed.throwIfAborted();
      onQueued(false);
      return new Promise((resolve, reject) => {
        closed.addEventListener("abort", reject);
        load().then(resolve, reject);
      });
    });
    const pause = () => new Promise((resolve) => setImmediate(resolve));
    this.#lastTurn = result.then(pause, pause);
    return result;
  }

  /**
   * @param {Args} args
   * @param {string} cwd
   * @returns {Promise<Pi.AgentSessionServices>}
   */
  async #load(args, cwd) {
    const sdk = this.#sdk;
    const agentDir = this.#agentDir;
    // A loader empties the cache when it loads again, and so each session gets its own modules.
    if (this.#isCacheInUse) await this.#emptyLoader.reload();
    const given = args.projectTrustOverride;
    const needsTrust = given === undefined && sdk.hasTrustRequiringProjectResources(cwd);
    const trust = new sdk.ProjectTrustStore(agentDir);
    const projectTrusted = given ?? (!needsTrust && (trust.get(cwd) ?? true));
    const settingsManager = sdk.SettingsManager.create(cwd, agentDir, { projectTrusted });
    const resourceLoader = new sdk.DefaultResourceLoader({
      cwd,
      agentDir,
      settingsManager,
      additionalExtensionPaths: args.extensions,
      additionalSkillPaths: args.skills,
      additionalPromptTemplatePaths: args.promptTemplates,
      disabledBuiltinExtensions: args.noMcp ? ["mcp"] : undefined,
      extensionFactories: this.#builtIn().map((each) => ({ ...each, builtin: true })),
      noExtensions: args.noExtensions,
      noSkills: args.noSkills,
      noPromptTemplates: args.noPromptTemplates,
      noThemes: args.noThemes,
      noContextFiles: args.noContextFiles,
      systemPrompt: args.systemPrompt,
      appendSystemPrompt: args.appendSystemPrompt,
    });
    /** @param {{ extensionsResult: Pi.LoadExtensionsResult }} loaded */
    const resolveProjectTrust = async ({ extensionsResult }) =>
      (await askAboutTrust(extensionsResult, cwd, trust)) ??
      trust.get(cwd) ??
      settingsManager.getDefaultProjectTrust() === "always";
    await resourceLoader.reload(needsTrust ? { resolveProjectTrust } : undefined);

    const { errors, warnings = [], runtime } = resourceLoader.getExtensions();
    const own = usersExtensions(resourceLoader);
    if (own.length > 0 && !this.#isCacheInUse) {
      this.#isCacheInUse = true;
      await this.#emptyLoader.reload();
    }
    const [broken] = errors;
    if (broken) throw new BrokenSetup(`Failed to load extension "${broken.path}": ${broken.error}`);
    const shared = this.#modules.find(own);
    if (shared) throw new SharedModule(shared);

    const modelRuntime = await this.#modelsFor(runtime, own.length === 0);
    const problems = [
      ...settingsManager.drainErrors().map(({ scope, error }) => `${scope} settings: ${error}`),
      ...warnings.map(({ path, warning }) => `${path}: ${warning}`),
      modelRuntime.getError(),
    ];
    const diagnostics = problems.flatMap((message) =>
      message ? [{ type: /** @type {const} */ ("warning"), message }] : [],
    );
    return { cwd, agentDir, settingsManager, resourceLoader, modelRuntime, diagnostics };
  }

  /**
   * Return the models and logins for a session. Making them costs several turns' time, so sessions
   * share them, unless an extension of the user's could tie a provider to one session.
   *
   * @param {Pi.ExtensionRuntime} registered
   * @param {boolean} mayShare
   */
  async #modelsFor(registered, mayShare) {
    const providers = registered.pendingProviderRegistrations.splice(0);
    const native = registered.pendingNativeProviderRegistrations.splice(0);
    const virtual = registered.pendingVirtualModelRegistrations.splice(0);
    const version = JSON.stringify([
      mayShare && providers.map(({ config }) => config),
      native.length,
      MODEL_FILES.map(
        (name) => statSync(join(this.#agentDir, name), { throwIfNoEntry: false })?.ctimeMs,
      ),
    ]);
    if (mayShare && this.#commonModels?.version === version) return this.#commonModels.runtime;

    const runtime = await this.#sdk.ModelRuntime.create({ refreshOnCreate: false });
    try {
      for (const { name, config } of providers) runtime.registerProvider(name, config);
      for (const { provider } of native) runtime.registerNativeProvider(provider);
      for (const { definition } of virtual) runtime.registerVirtualModel(definition);
    } catch (error) {
      throw new BrokenSetup(`An extension's provider cannot be used: ${error}`);
    }
    await runtime.refresh({ allowNetwork: false });
    if (mayShare) this.#commonModels = { version, runtime };
    return runtime;
  }

  /**
   * Apply `--model`, `--thinking` and the setting `enabledModels`. What stays open is up to pi.
   *
   * @param {Args} args
   * @param {Pi.AgentSessionServices} services
   */
  async #chooseModel(args, { modelRuntime, settingsManager: settings }) {
    const patterns = settings.getEnabledModels() ?? [];
    const { scopedModels } = patterns.length
      ? await this.#sdk.resolveModelScopeWithDiagnostics(patterns, modelRuntime)
      : { scopedModels: [] };
    const named = this.#sdk.resolveCliModel({
      cliModel: args.model,
      cliThinking: args.thinking,
      modelRuntime,
    });
    if (named.error) throw new BrokenSetup(named.error);
    const usual = scopedModels.find(
      ({ model }) =>
        model.provider === settings.getDefaultProvider() && model.id === settings.getDefaultModel(),
    );
    const chosen = named.model ? named : (usual ?? scopedModels.at(0));
    const thinkingLevel = args.thinking ?? chosen?.thinkingLevel;
    return { model: chosen?.model, thinkingLevel, scopedModels };
  }
}

/** @param {string} file */
function namesServer(file) {
  return existsSync(file) && /"(command|url)"/.test(readFileSync(file, "utf8"));
}
