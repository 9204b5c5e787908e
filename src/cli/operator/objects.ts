import { randomBytes } from "node:crypto";
import { Berth } from "@berth/sdk";
import { BerthError } from "../../contract/errors.ts";
import { type Finding, fail, ok, warn } from "../../host/requirements/findings.ts";
import type { Home } from "../../lib/home.ts";
import { readConfig } from "../../server/config.ts";
import { isHealthy } from "./server-process.ts";

async function examineStore(home: Home): Promise<Finding[]> {
  const { s3, objects } = await readConfig(home);
  if (!objects.url) return [];
  const { openBucket } = await import("../../host/objects/bucket.ts");
  try {
    using bucket = openBucket(s3, objects.url);
    // Doctor changes nothing, so it only lists, and where nothing is.
    await bucket.list(`${randomBytes(8).toString("hex")}/`);
    return [ok("object store", `${objects.url} answers`)];
  } catch (error) {
    if (error instanceof BerthError) return [fail("object store", error.message, error.hint)];
    throw error;
  }
}

async function examineUploads(home: Home): Promise<Finding[]> {
  const report = (await isHealthy(home))
    ? (await new Berth({ socketPath: home.socket }).storage.report()).objects
    : null;
  if (!report) return [];
  const counts = `${report.uploaded} uploaded, ${report.waiting} waiting`;
  if (report.error === null) return [ok("uploads", counts)];
  return [warn("uploads", `${counts}: ${report.error}`, "they are tried again; `berth snapshots` shows which")];
}

export async function examineObjects(home: Home): Promise<Finding[]> {
  const store = await examineStore(home);
  return store.length > 0 ? [...store, ...(await examineUploads(home))] : [];
}
