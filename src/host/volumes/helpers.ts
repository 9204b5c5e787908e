// Runs git and rclone on a project's behalf. Each has a gateway link of its own, so the rules on addresses that bind a
// machine bind it too, redirects and changing names included.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdir, open, realpath, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { closedPolicy, type Policy } from "../../contract/network/policy.ts";
import { GiB, KiB } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import { printable } from "../../lib/printable.ts";
import { run } from "../../lib/programs.ts";
import { unless } from "../../lib/system-errors.ts";
import { type Cgroup, cgroupAt } from "../linux/cgroups.ts";
import { detach, makePrivate, mount } from "../linux/mounts.ts";
import { unusedId } from "../linux/unused-id.ts";
import { homeCgroup } from "../machines/boot-record.ts";
import type { Site } from "../machines/site.ts";
import { isPresent, withSystemPath } from "../requirements/packages.ts";
import { type HelperJob, helperSpec, prepareRoot } from "./helper-spec.ts";
import { namesIn } from "./limited.ts";

const ONE_OFF = "job-";
const JOBS_AT_ONCE = 32;
const OUTPUT_BYTES = 64 * KiB;

const directoryOf = (home: Home): string => join(home.run, "helpers");

/** This must come before the run directory is removed. */
export async function detachHelpers(home: Home): Promise<void> {
  for (const name of await namesIn(directoryOf(home))) await detach(join(directoryOf(home), name));
}

/** Throws `unsupported` if the host lacks it. */
export async function findProgram(name: "git" | "rclone", purpose: string): Promise<string> {
  const candidates = withSystemPath(process.env.PATH)
    .split(":")
    .map((directory) => join(directory, name));
  const found = candidates.find((path) => path.startsWith("/") && isPresent(path));
  if (found) return realpath(found);
  throw new BerthError("unsupported", `the host needs ${name} to mount ${purpose}`, {
    hint: `on the host: sudo apt-get install ${name}`,
    field: "mounts",
  });
}

export interface Helper {
  /** In memory, root's alone, and emptied by `end`. */
  directory: string;
  /** For one file system, which `end` detaches. */
  mountPoint: string;
  cgroup: Cgroup;
  /** Makes those two. */
  prepare(): Promise<void>;
  /** Starts it apart from this process. It gets `fd` as its descriptor 4. */
  start(job: HelperJob, policy: Policy, fd: number): Promise<void>;
  /** With null, it is cut off. */
  setPolicy(policy: Policy | null): Promise<void>;
  /** The end of what it has written to stderr, made printable. */
  said(): Promise<string>;
  /** Kills it and releases all that it held. It need not exist. */
  end(): Promise<void>;
}

export interface Helpers {
  user: number;
  named(name: string): Helper;
  /** Runs one to its end, and returns its stdout. A failure's message is what it said. */
  run(job: HelperJob, policy: Policy, signal: AbortSignal): Promise<string>;
}

export async function openHelpers(
  { home, network, cgroups }: Pick<Site, "home" | "network" | "cgroups">,
  cores: number[],
): Promise<Helpers> {
  const [all, cgroupPath, user] = [directoryOf(home), `${homeCgroup(home)}/helpers`, await unusedId("mounts")];
  let jobs = 0;

  function helperAt(name: string) {
    const directory = join(all, name);
    const at = (file: string): string => join(directory, file);
    const [link, cgroup] = [`helper-${name}`, cgroupAt(cgroups, `${cgroupPath}/${name}`)];

    async function tailOf(file: string): Promise<string> {
      await using opened = await unless("ENOENT", open(at(file)));
      const position = Math.max(0, ((await opened?.stat())?.size ?? 0) - OUTPUT_BYTES);
      const read = await opened?.read({ buffer: Buffer.alloc(OUTPUT_BYTES), position });
      return read?.buffer.toString("utf8", 0, read.bytesRead) ?? "";
    }

    async function said(): Promise<string> {
      const lines = (await tailOf("stderr")).split("\n").filter((line) => line.trim() !== "");
      return printable(lines.slice(-4).join(" ").replace(/\s+/g, " ")).slice(-700);
    }

    async function launch(job: HelperJob, policy: Policy, how: { fd?: number; signal?: AbortSignal }): Promise<void> {
      await cgroupAt(cgroups, cgroupPath).create();
      const [root, networkNamespace] = [at("root"), at("net")];
      const binds = await prepareRoot(root, job, network.trusted);
      await run("chmod", ["-R", "a+rx", root]);
      await cgroup.create();
      await cgroup.limit({ cpus: Math.min(2, cores.length), cores, memory: GiB, pids: 256 });
      await writeFile(networkNamespace, "");
      await run("unshare", [`--net=${networkNamespace}`, "true"]);
      await network.attach({ machineId: link, namespacePath: networkNamespace, policy });
      const spec = helperSpec(job, { root, binds, user, networkNamespace, cgroupPath: cgroup.guestPath });
      await writeFile(at("config.json"), JSON.stringify(spec));

      await using stdout = await open(at("stdout"), "a");
      await using stderr = await open(at("stderr"), "a");
      const kept = how.fd === undefined ? [] : [stdout.fd, how.fd];
      const manner = how.fd === undefined ? [] : ["--detach", `--preserve-fds=${kept.length}`];
      const runc = spawn("runc", ["--root", at("runc"), "run", "--no-new-keyring", ...manner, "helper"], {
        cwd: directory,
        stdio: ["ignore", stdout.fd, stderr.fd, ...kept],
        env: { PATH: process.env.PATH },
        detached: true,
        signal: how.signal,
        killSignal: "SIGKILL",
      });
      const [code] = await once(runc, "exit");
      if (code !== 0) throw new Error((await said()) || `${job.argv[0]} ended with ${code ?? "a signal"}`);
    }

    const helper: Helper = {
      directory,
      mountPoint: at("mount"),
      cgroup,
      async prepare() {
        await mkdir(directory, { recursive: true, mode: 0o700 });
        // Its size bounds what the program can write as output.
        await mount({ type: "tmpfs", target: directory, data: "mode=0700,size=16m" });
        await makePrivate(directory);
        await mkdir(at("mount"));
      },
      start: (job, policy, fd) => launch(job, policy, { fd }),
      setPolicy: (policy) => network.adopt({ machineId: link, policy: policy ?? closedPolicy(link) }),
      said,
      async end() {
        await cgroup.destroy();
        await network.detach(link);
        await detach(directory);
        await unless("ENOENT", rmdir(directory));
      },
    };
    return { helper, launch, tailOf };
  }

  for (const name of await namesIn(all)) if (name.startsWith(ONE_OFF)) await helperAt(name).helper.end();

  return {
    user,
    named: (name) => helperAt(name).helper,
    async run(job, policy, signal) {
      if (jobs >= JOBS_AT_ONCE)
        throw new BerthError("no_capacity", `the host is busy with ${jobs} other mounts`, { hint: "try again soon" });
      const { helper, launch, tailOf } = helperAt(ONE_OFF + randomUUID());
      jobs++;
      try {
        await helper.prepare();
        await launch(job, policy, { signal });
        return await tailOf("stdout");
      } catch (error) {
        throw signal.aborted ? new Error(`it did not finish in time. ${await helper.said()}`, { cause: error }) : error;
      } finally {
        jobs--;
        await helper.end();
      }
    },
  };
}
