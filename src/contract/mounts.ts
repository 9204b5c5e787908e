// `SOURCE:/PATH[:ro]`: a volume, a bucket or a repository that a machine sees as a directory.
import { z } from "zod";
import { ID_PATTERN, Name } from "./api/values.ts";
import { type Repository, readRepository } from "./repository.ts";

export const MOUNTS_PER_MACHINE = 16;

export interface Bucket {
  bucket: string;
  /** With no slash at either end. Empty for the whole bucket. */
  prefix: string;
  /** The name of the secret that holds its key, if it is not left to be found. */
  secret: string | undefined;
  region: string | undefined;
  scheme: "https" | "http";
}

type Source = { kind: "volume" } | ({ kind: "bucket" } & Bucket) | ({ kind: "repository" } & Repository);
export type MountRequest = Source & { source: string; path: string; readOnly: boolean };

const FORMS = "must be VOLUME:/PATH[:ro], s3://BUCKET/PREFIX:/PATH[:ro] or git+URL#REF:/PATH";
/** A machine has file systems of its own here. */
const TAKEN = ["/proc", "/sys", "/dev", "/run", "/.berth", "/var/lib/docker", "/var/lib/containerd"];
/** It would not start with one of these covered, though a mount may go inside. */
const NEEDED = ["/etc", "/usr", "/tmp"];

const contains = (outer: string, inner: string): boolean => `${inner}/`.startsWith(`${outer}/`);
const overlap = (a: string, b: string): boolean => contains(a, b) || contains(b, a);

/** Undefined if one of the names is not a plain one. */
function namesIn(path: string): string[] | undefined {
  const names = path.split("/").filter(Boolean);
  const isPlain = (name: string): boolean =>
    !/^\.\.?$|[\p{Cc}\p{Cs}]|^\s|\s$/u.test(name) && new TextEncoder().encode(name).length <= 255;
  return names.every(isPlain) ? names : undefined;
}

function readBucket(text: string): Source | string {
  const [address = "", query = ""] = text.split(/\?(.*)/s);
  const [bucket = "", prefix = ""] = address.split(/\/(.*)/s);
  if (bucket.includes("@")) return "must not hold a key: keep that in a secret, with `berth secret set`";
  if (!/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(bucket))
    return "must name a bucket of 3 to 63 lower-case letters, digits, dots and hyphens";
  const names = namesIn(prefix);
  if (!names) return "must have a prefix with no . or .., no control character, and no space beside a slash";
  const options = [...new URLSearchParams(query)];
  const { secret, region, scheme = "https", ...unknown } = Object.fromEntries(options);
  if (Object.keys(unknown).length > 0 || new Set(options.map(([name]) => name)).size < options.length)
    return "must have only secret, region and scheme after its ?, each at most once";
  if (secret !== undefined && !/^[\w.-]{1,128}$/.test(secret)) return "must have a secret's name after secret=";
  if (region !== undefined && !/^[\w-]{1,64}$/.test(region)) return "must have a region such as eu-west-1";
  if (scheme !== "https" && scheme !== "http") return "must have a scheme of https or http";
  return { kind: "bucket", bucket, prefix: names.join("/"), secret, region, scheme };
}

function readSource(source: string): Source | string {
  if (source.startsWith("s3://")) return readBucket(source.slice("s3://".length));
  if (source.startsWith("git+")) {
    const repository = readRepository(source.slice("git+".length));
    return typeof repository === "string" ? `${repository} (after git+)` : { kind: "repository", ...repository };
  }
  if (/^[/.~]/.test(source)) return "must not be a directory of the host: use a volume, or copy it in with `berth cp`";
  return Name.safeParse(source).success || ID_PATTERN.test(source) ? { kind: "volume" } : FORMS;
}

/** A mount, or the end of the sentence "mount ...". That never quotes the source, which may hold a password. */
export function readMount(text: string): MountRequest | string {
  const [, source, written, mode] = /^(.+):(\/(?!\/)[^:]*)(?::(ro|rw))?$/su.exec(text.trim()) ?? [];
  if (source === undefined || written === undefined) return FORMS;
  const names = namesIn(written);
  if (!names) return "must have a path with no . or .., no control character, and no space beside a slash";
  const path = names.map((name) => `/${name}`).join("");
  const needed = NEEDED.find((own) => own === path) ?? TAKEN.find((own) => overlap(own, path));
  if (needed) return `must not cover or be among the machine's own ${path === "" ? "/" : needed}`;
  const read = readSource(source);
  if (typeof read === "string") return read;
  if (read.kind === "repository" && mode === "rw") return "must not make a repository writable: `repo` clones one";
  return { ...read, source, path, readOnly: mode === "ro" || read.kind === "repository" };
}

/** For text that `MountList` has passed. */
export function mountOf(text: string): MountRequest {
  const read = readMount(text);
  if (typeof read === "string") throw new TypeError(`mount ${read}`);
  return read;
}

export const MountList = z
  .array(z.string().max(2048))
  .max(MOUNTS_PER_MACHINE)
  .superRefine((texts, context) => {
    const paths: string[] = [];
    for (const [index, text] of texts.entries()) {
      const read = readMount(text);
      const refuse = (message: string): void => context.addIssue({ code: "custom", message, path: [index] });
      if (typeof read === "string") refuse(read);
      // The way to an inner mount would lead through files that another machine can change meanwhile.
      else if (paths.some((path) => overlap(path, read.path))) refuse("must not be at, inside or around another mount");
      else paths.push(read.path);
    }
  })
  .describe("Each is VOLUME:/PATH[:ro], s3://BUCKET/PREFIX:/PATH[:ro] or git+URL#REF:/PATH.");

/** `own` in place of those of `defaults` that are in their way. */
export function layMounts(defaults: string[] = [], own: string[] = []): string[] {
  const isFree = (text: string): boolean => !own.some((other) => overlap(mountOf(other).path, mountOf(text).path));
  return [...defaults.filter(isFree), ...own];
}
