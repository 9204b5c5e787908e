// Docker Engine as the peer: a daemon of the benchmark's own, driven through its API on a kept connection.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, open, readFile, rm, writeFile } from "node:fs/promises";
import { Agent, type IncomingMessage, request } from "node:http";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { cgroupAt, findCgroupLayout } from "../src/host/linux/cgroups.ts";
import { detach, mount } from "../src/host/linux/mounts.ts";
import { eventually } from "../src/lib/waiting.ts";

export interface Docker extends AsyncDisposable {
  version: string;
  socket: string;
  /** Creates and starts a container that stays up. */
  start(image?: string): Promise<string>;
  /** Returns the output. It does not ask for the exit code, which would take a third request. */
  exec(container: string, argv: string[]): Promise<string>;
  commit(container: string): Promise<string>;
  remove(container: string): Promise<unknown>;
  removeImage(image: string): Promise<unknown>;
}

/** Its image, `base`, is a copy of `imageRoot`. Call this in mount and network namespaces of the benchmark's own. */
export async function startDocker(imageRoot: string): Promise<Docker> {
  await using held = new AsyncDisposableStack();
  const directory = await mkdtemp("/var/tmp/berth-bench-docker-");
  const [socket, data] = [join(directory, "docker.sock"), join(directory, "data")];
  held.defer(async () => {
    await detach(data);
    await detach(join(directory, "run/netns/default"));
    await rm(directory, { recursive: true });
    await cgroupAt(await findCgroupLayout(), basename(directory)).destroy();
  });
  // So that it neither finds the host's Docker nor writes where that one looks.
  for (const target of ["/run/containerd", "/run/docker", "/etc/docker"]) {
    await mkdir(target, { recursive: true });
    await mount({ type: "tmpfs", target, data: "mode=700" });
  }
  const settings = {
    hosts: [`unix://${socket}`],
    "data-root": data,
    "exec-root": join(directory, "run"),
    pidfile: join(directory, "pid"),
    "cgroup-parent": `/${basename(directory)}`,
    "exec-opts": ["native.cgroupdriver=cgroupfs"],
    iptables: false,
    ip6tables: false,
    "log-level": "error",
  };
  await writeFile("/etc/docker/daemon.json", JSON.stringify(settings));
  const log = held.use(await open(join(directory, "log"), "w"));
  const daemon = spawn("dockerd", [], { stdio: ["ignore", "ignore", log.fd] });
  const exited = once(daemon, "exit");
  held.defer(async () => {
    daemon.kill();
    await exited;
  });

  const agent = new Agent({ keepAlive: true });
  async function call(method: string, path: string, body?: object): Promise<Buffer> {
    const type = body instanceof Readable ? "application/x-tar" : "application/json";
    const outgoing = request({ socketPath: socket, agent, method, path, headers: { "content-type": type } });
    if (body instanceof Readable) body.pipe(outgoing);
    else outgoing.end(body && JSON.stringify(body));
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    const answer = await buffer(response);
    if ((response.statusCode ?? 500) >= 400) throw new Error(`Docker: ${method} ${path}: ${answer.toString()}`);
    return answer;
  }
  const field = async (name: string, ...args: Parameters<typeof call>): Promise<string> =>
    String((JSON.parse((await call(...args)).toString()) as Record<string, unknown>)[name]);

  const answers = (): Promise<boolean> => call("GET", "/_ping").then(Boolean, () => false);
  if (!(await eventually(answers, 60_000)))
    throw new Error(`dockerd did not start: ${await readFile(join(directory, "log"), "utf8")}`);
  const tar = spawn("tar", ["-C", imageRoot, "--numeric-owner", "-c", "."], { stdio: ["ignore", "pipe", "inherit"] });
  await call("POST", "/images/create?fromSrc=-&repo=base", tar.stdout);

  const version = `${await field("Version", "GET", "/version")}, ${await field("Driver", "GET", "/info")}`;
  const parts = held.move();
  return {
    version,
    socket,
    async start(image = "base") {
      const id = await field("Id", "POST", "/containers/create", {
        Image: image,
        Cmd: ["sleep", "infinity"],
        StopSignal: "KILL",
      });
      await call("POST", `/containers/${id}/start`);
      return id;
    },
    async exec(container, argv) {
      const id = await field("Id", "POST", `/containers/${container}/exec`, {
        Cmd: argv,
        AttachStdout: true,
        AttachStderr: true,
      });
      // After the eight bytes that head a frame.
      return (await call("POST", `/exec/${id}/start`, {})).subarray(8).toString();
    },
    commit: (container) => field("Id", "POST", `/commit?container=${container}`, {}),
    remove: (container) => call("DELETE", `/containers/${container}?force=true`),
    removeImage: (image) => call("DELETE", `/images/${image}?force=true`),
    [Symbol.asyncDispose]: () => parts.disposeAsync(),
  };
}
