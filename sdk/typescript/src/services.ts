import type { Service, ServiceOutput, ServiceSettings, ServiceWait } from "./types/services.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import { type Api, listing } from "./wire/api.ts";
import { fromBase64 } from "./wire/bytes.ts";

export interface ServiceLogOptions extends CallOptions {
  cursor?: number;
  /** Keep reading, across dropped connections, until the service is removed or the machine is archived. */
  follow?: boolean;
}

/** Programs that Berth keeps running, in this boot and every later one. */
export interface Services {
  /**
   * Starts it and waits until it is ready. If it does not get there, the error says why and quotes its log.
   * An archived machine stays archived, and starts it when it resumes.
   *
   * @example
   * await machine.services.add("web", "npm run dev", { cwd: "/root/app", port: 3000 });
   */
  add(name: string, command: string | readonly string[], options?: ServiceSettings & CallOptions): Promise<Service>;
  /** By name. This does not wake the machine. */
  list(options?: CallOptions): Listing<Service>;
  logs(name: string, options?: ServiceLogOptions): AsyncGenerator<ServiceOutput>;
  restart(name: string, options?: ServiceWait & CallOptions): Promise<Service>;
  remove(name: string, options?: CallOptions): Promise<void>;
}

export function machineServices(api: Api, machine: string): Services {
  return {
    add(name, command, { signal, ...settings } = {}) {
      const json = { name, ...(typeof command === "string" ? { shell: command } : { argv: command }), ...settings };
      return api.json("addService", { params: { machine }, json, signal });
    },
    list: ({ signal } = {}) =>
      listing(
        (async function* all() {
          yield* (await api.json<{ items: Service[] }>("listServices", { params: { machine }, signal })).items;
        })(),
      ),
    async *logs(service, { cursor: from = 0, follow = false, signal } = {}) {
      let cursor = from;
      const call = () => ({ params: { machine, service }, query: { cursor, follow }, signal });
      const lines = api.follow<{ data: string; cursor: number }>("readServiceLogs", call, {
        isOver: (closed) => closed,
      });
      for await (const line of lines) {
        cursor = line.cursor;
        yield { data: fromBase64(line.data), cursor };
      }
    },
    restart: (service, { signal, ...json } = {}) =>
      api.json("restartService", { params: { machine, service }, json, signal }),
    remove: (service, { signal } = {}) => api.json("removeService", { params: { machine, service }, signal }),
  };
}
