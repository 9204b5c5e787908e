// A real S3 server for tests: SeaweedFS, which refuses requests that are not signed with its one key.
import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateBucketCommand, DeleteObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { freePort, scratchDirectory, TEST_PROGRAMS } from "./scratch.ts";

const WEED = `${TEST_PROGRAMS}/weed`;
const DIES_WITH_US = ["setpriv", "--pdeathsig=KILL"];
const PORT_FLAGS = ["master", "volume", "filer"].flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`]);

export interface S3Options {
  /** The address to listen on, which this process must be able to reach. Loopback by default. */
  host?: string;
  /** The path of a network namespace to run in, such as /proc/PID/ns/net. Its loopback must be up. */
  netns?: string;
}

export interface TestS3 extends AsyncDisposable {
  endpoint: string;
  /** It exists, and is empty at first. */
  bucket: string;
  accessKeyId: string;
  secretAccessKey: string;
  /** The variables that point a server, a host or `berth backup` at it. Add BERTH_OBJECTS_URL to turn uploads on. */
  env: Record<string, string>;
  client: S3Client;
  /** `kill -9`. What it stored is there again after `start`, at the same address. */
  stop(): Promise<void>;
  start(): Promise<void>;
}

export async function startS3({ host = "127.0.0.1", netns }: S3Options = {}): Promise<TestS3> {
  const directory = await scratchDirectory("s3");
  const [bucket, accessKeyId, secretAccessKey] = ["berth", "berth-test", randomBytes(16).toString("hex")];
  const [identities, logFile] = [join(directory, "identities.json"), join(directory, "log")];
  const credentials = [{ accessKey: accessKeyId, secretKey: secretAccessKey }];
  const actions = ["Admin", "Read", "Write", "List", "Tagging"];
  await writeFile(identities, JSON.stringify({ identities: [{ name: "test", credentials, actions }] }));

  const ports = new Set<number>();
  while (ports.size < PORT_FLAGS.length + 2) ports.add(await freePort());
  const [port, grpcPort, ...others] = ports;
  const args = [
    ["server", `-dir=${directory}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
    PORT_FLAGS.map((flag, index) => `${flag}=${others[index]}`),
    ["-master.electionTimeout=100ms", "-master.heartbeatInterval=50ms", "-master.raftHashicorp"],
    ["-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"],
    ["-s3", `-s3.ip.bind=${host}`, `-s3.port=${port}`, `-s3.port.grpc=${grpcPort}`, "-s3.port.iceberg=0"],
    [`-s3.config=${identities}`, `-s3.localSocket=${directory}/s3.sock`, `-filer.localSocket=${directory}/f.sock`],
  ].flat();
  const endpoint = `http://${host}:${port}`;
  const client = new S3Client({
    endpoint,
    region: "us-east-1",
    forcePathStyle: true,
    credentials: { accessKeyId, secretAccessKey },
    requestChecksumCalculation: "WHEN_REQUIRED",
    maxAttempts: 1,
  });
  let child: ChildProcess;
  const running = (): boolean => child.exitCode === null && child.signalCode === null;

  async function takesWrites(): Promise<void> {
    await client.send(new CreateBucketCommand({ Bucket: bucket })).catch((error: Error) => {
      if (!error.name.startsWith("BucketAlready")) throw error;
    });
    await client.send(new PutObjectCommand({ Bucket: bucket, Key: "probe", Body: randomBytes(4096) }));
    await client.send(new DeleteObjectCommand({ Bucket: bucket, Key: "probe" }));
  }

  async function start(): Promise<void> {
    const output = openSync(logFile, "a");
    const [program = WEED, ...rest] = [...(netns ? ["nsenter", `--net=${netns}`] : []), ...DIES_WITH_US, WEED, ...args];
    child = spawn(program, rest, {
      cwd: directory,
      env: { PATH: process.env.PATH },
      stdio: ["ignore", output, output],
    });
    closeSync(output);
    await once(child, "spawn");
    for (const deadline = Date.now() + 120_000; ; await sleep(100)) {
      try {
        return await takesWrites();
      } catch (cause) {
        if (running() && Date.now() < deadline) continue;
        throw new Error(`SeaweedFS did not start:\n${readFileSync(logFile, "utf8").slice(-3000)}`, { cause });
      }
    }
  }

  async function stop(): Promise<void> {
    if (running() && child.kill("SIGKILL")) await once(child, "exit");
  }

  async function dispose(): Promise<void> {
    client.destroy();
    await stop();
    await rm(directory, { recursive: true });
  }

  await start().catch((error: unknown) => dispose().then(() => Promise.reject(error)));
  const env = {
    BERTH_S3_ENDPOINT: endpoint,
    BERTH_S3_ACCESS_KEY_ID: accessKeyId,
    BERTH_S3_SECRET_ACCESS_KEY: secretAccessKey,
  };
  return { endpoint, bucket, accessKeyId, secretAccessKey, env, client, start, stop, [Symbol.asyncDispose]: dispose };
}
