import { type Keys, keysOf, type Projects, projectsOf } from "./access.ts";
import { type Commands, commandsOf } from "./commands.ts";
import { type ConsoleLink, type ConsoleLinkOptions, consoleLink } from "./console.ts";
import { type ConnectionOptions, findCredentials, headersFor, thisProcess } from "./credentials.ts";
import { type Effects, effectsOf, type Webhooks, webhooksOf } from "./effects.ts";
import { type Environments, environmentsOf } from "./environments.ts";
import { evaluate } from "./eval.ts";
import { type Hosts, hostsOf } from "./hosts.ts";
import { type Images, imagesOf } from "./images.ts";
import { type Machines, machinesOf } from "./machines.ts";
import { isSshUrl } from "./over-ssh/address.ts";
import { sshTransport } from "./over-ssh/transport.ts";
import { type Secrets, secretsOf } from "./secrets.ts";
import { type Snapshots, snapshotsOf } from "./snapshots.ts";
import { type SshKeys, sshKeysOf } from "./ssh.ts";
import { type Storage, storageOf } from "./storage.ts";
import { type Tasks, tasksOf } from "./tasks.ts";
import { type Timeline, timelineOf } from "./timeline.ts";
import type { Identity } from "./types/access.ts";
import type { DesktopRequest } from "./types/desktop.ts";
import type { EvalCode, EvalResult, EvalSettings } from "./types/eval.ts";
import type { TimelineScope } from "./types/timeline.ts";
import type { CallOptions, ShortList } from "./types/values.ts";
import { type Usage, usageOf } from "./usage.ts";
import { type Volumes, volumesOf } from "./volumes.ts";
import { type Api, createApi } from "./wire/api.ts";
import type { RetryOptions } from "./wire/backoff.ts";
import { nodeTransport } from "./wire/node-transport.ts";
import { shortList } from "./wire/short-list.ts";
import type { Transport, TransportRequest, TransportResponse } from "./wire/transport.ts";

export interface BerthOptions extends ConnectionOptions {
  retry?: RetryOptions;
  /** Carries requests in place of `node:http`. */
  transport?: Transport;
}

/**
 * A client of one Berth server. It connects when first used, and never keeps a process from exiting.
 *
 * @example
 * const berth = new Berth();
 * const { machine } = await berth.machines.getOrCreate({ name: "dev" });
 * console.log((await machine.exec("uname -a")).stdout);
 */
export class Berth {
  /** The server's URL, or the path of its socket. */
  readonly address: string;
  readonly machines: Machines;
  readonly tasks: Tasks;
  readonly commands: Commands;
  /** The project's, or that of the machine or task that a call names. */
  readonly timeline: Timeline<TimelineScope>;
  readonly snapshots: Snapshots;
  readonly environments: Environments;
  readonly secrets: Secrets;
  readonly effects: Effects;
  readonly webhook: Webhooks;
  readonly images: Images;
  readonly hosts: Hosts;
  readonly volumes: Volumes;
  readonly storage: Storage;
  readonly usage: Usage;
  readonly keys: Keys;
  readonly projects: Projects;
  readonly sshKeys: SshKeys;
  readonly #api: Api;
  readonly #headers: Record<string, string>;
  readonly #transport: Transport;

  constructor(options: BerthOptions = {}) {
    const around = thisProcess();
    const { apiKey, ...server } = findCredentials(options, around);
    const headers = headersFor({ apiKey, project: options.project ?? around.env.BERTH_PROJECT });
    this.#headers = headers;
    this.address = "url" in server ? server.url : server.socketPath;
    this.#transport =
      options.transport ?? (isSshUrl(this.address) ? sshTransport(this.address) : nodeTransport(server));
    this.#api = createApi({ transport: this.#transport, address: this.address, headers, retry: options.retry });

    this.machines = machinesOf(this.#api);
    this.tasks = tasksOf(this.#api);
    this.commands = commandsOf(this.#api);
    this.timeline = timelineOf(this.#api);
    this.snapshots = snapshotsOf(this.#api);
    this.environments = environmentsOf(this.#api);
    this.secrets = secretsOf(this.#api);
    this.effects = effectsOf(this.#api);
    this.webhook = webhooksOf(this.#api);
    this.hosts = hostsOf(this.#api);
    this.images = imagesOf(this.#api);
    this.volumes = volumesOf(this.#api);
    this.storage = storageOf(this.#api);
    this.usage = usageOf(this.#api);
    this.keys = keysOf(this.#api);
    this.projects = projectsOf(this.#api);
    this.sshKeys = sshKeysOf(this.#api);
  }

  /**
   * Runs Bash or TypeScript with no machine. As with `exec`, code that fails or meets a limit does not throw.
   *
   * @example
   * const { value } = await berth.eval({ ts: 'files.read("a.txt").length', files: { "a.txt": "hello" } });
   */
  eval(request: EvalCode & EvalSettings & CallOptions): Promise<EvalResult> {
    return evaluate(this.#api, request);
  }

  /** One request with this client's credentials, for a path that has no method here. It is not retried, and no status throws. */
  request(request: TransportRequest): Promise<TransportResponse> {
    return this.#transport.send({ ...request, headers: { ...this.#headers, ...request.headers } });
  }

  /** The machines that ask for a person, oldest first. */
  desktopRequests({ signal }: CallOptions = {}): ShortList<DesktopRequest> {
    return shortList(this.#api.json("listDesktopRequests", { signal }));
  }

  /** This key's project and scope, and the server's version. */
  whoAmI({ signal }: CallOptions = {}): Promise<Identity> {
    return this.#api.json("whoAmI", { signal });
  }

  /** A link that signs one browser in to the web console, with this key's rights. */
  consoleLink(options?: ConsoleLinkOptions): Promise<ConsoleLink> {
    return consoleLink(this.#api, this.address, options);
  }

  /** Closes the connections that are kept for reuse. A later call opens a new one. */
  close(): void {
    this.#transport.close();
  }
}
