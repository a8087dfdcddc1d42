// Keeps one extension's fault from ending every session in the process.

const STALE = /extension ctx is stale/;
const FILE_IN_FRAME = /^ +at (?:.*\(|async )?(?:file:\/\/)?(\/.*):\d+:\d+\)?$/gm;

/**
 * Report uncaught errors and calls of `process.exit`, and carry on. The gateway then lets the
 * running turns finish, and replaces this process. Returns the function that allows exits again.
 *
 * @param {string} piFolder
 * @param {(fault: RpcRecord) => void} report
 */
export function containFaults(piFolder, report) {
  /** @type {(what: string, error: unknown) => void} */
  function blame(what, error) {
    const detail = String(error instanceof Error ? error.stack : error);
    const file = [...detail.matchAll(FILE_IN_FRAME)]
      .map((frame) => frame[1])
      .find((path) => !path.startsWith(piFolder) && !path.startsWith(import.meta.dirname));
    report({ what, file, detail });
  }

  const exit = process.exit;
  process.exit = () => {
    const error = new Error("process.exit is refused, because other sessions share this process");
    blame("called process.exit", error);
    throw error;
  };
  process.on("uncaughtException", (error) => {
    // A timer that outlives its session is harmless, and would have died with a process of its own.
    if (!STALE.test(String(error))) blame("threw outside a handler", error);
  });
  return () => {
    process.exit = exit;
  };
}
