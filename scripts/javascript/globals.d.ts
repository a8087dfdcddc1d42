/** A command, response or event of pi's RPC protocol. */
type RpcRecord = Record<string, any>;

/** What the gateway writes above the text of tools.mjs. */
declare const settings: {
  guest: boolean;
  usesDefaultTools: boolean;
  provider: (import("@earendil-works/pi-coding-agent").ProviderConfig & { name: string }) | null;
  tools: { name: string; description: string; parameters: object; givesWay?: boolean }[];
};
