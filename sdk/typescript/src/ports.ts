import type { Forward, ForwardOptions } from "./local/forward.ts";
import type { LinkSettings, ListeningPort, Preview, PreviewLink } from "./types/previews.ts";
import type { CallOptions, Connection, ShortList } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { shortList } from "./wire/short-list.ts";

const TUNNEL_PROTOCOL = "berth-tcp/1";

export interface Previews {
  /** Like `url`, with when the link ends. */
  link(port: number, options?: LinkSettings & CallOptions): Promise<PreviewLink>;
  /** The ports that are public or have links. */
  list(options?: CallOptions): ShortList<Preview>;
  /** Ends a port's links and its public switch, with the connections that they let in. */
  revoke(port: number, options?: CallOptions): Promise<void>;
}

/** The ways to a machine's ports, those bound to its loopback too. */
export interface MachinePorts {
  /**
   * A link to what listens on a port. A request to it wakes the machine and waits for the port.
   *
   * @example
   * const forMe = await machine.url(3000);
   * const forAFrame = await machine.url(3000, { expires: "1h" });
   */
  url(port: number, options?: LinkSettings & CallOptions): Promise<string>;
  readonly previews: Previews;
  /** The TCP ports on which something listens. */
  ports(options?: CallOptions): ShortList<ListeningPort>;
  /** One TCP connection to a port, with half-close. `signal` covers only the opening. */
  connect(port: number, options?: CallOptions): Promise<Connection>;
  /** Listens on this computer's loopback, and carries each connection to a port, until it is closed. */
  forward(port: number, options?: ForwardOptions): Promise<Forward>;
}

export function machinePorts(api: Api, machine: string): MachinePorts {
  const at = (port: number) => ({ machine, port: String(port) });
  const all = <Item>(route: "listPreviews" | "listPorts", { signal }: CallOptions = {}) =>
    shortList<Item>(api.json(route, { params: { machine }, signal }));

  const previews: Previews = {
    link: (port, { signal, ...json } = {}) => api.json("createPreviewLink", { params: at(port), json, signal }),
    list: (options) => all("listPreviews", options),
    revoke: (port, { signal } = {}) => api.json("revokePreview", { params: at(port), signal }),
  };
  const connect: MachinePorts["connect"] = (port, { signal } = {}) =>
    api.upgrade("connectToPort", { params: at(port), signal }, TUNNEL_PROTOCOL);

  return {
    url: async (port, options) => (await previews.link(port, options)).url,
    previews,
    ports: (options) => all("listPorts", options),
    connect,
    async forward(port, options = {}) {
      const { forwardLocal } = await import("./local/forward.ts");
      return forwardLocal((signal) => connect(port, { signal }), options);
    },
  };
}
