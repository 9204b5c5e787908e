import { existsSync } from "node:fs";
import { glob, readFile } from "node:fs/promises";
import { rootCertificates } from "node:tls";
import { pemBlocks } from "./authority.ts";

const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const DISTRIBUTION_ROOTS = "/usr/share/ca-certificates/mozilla/*.crt";

export interface HostTrust {
  /** Every authority that the host trusts. */
  all: string[];
  /** Those that its operator added. A mirror or a company's proxy shows certificates of theirs to machines too. */
  added: string[];
}

async function certificatesIn(paths: (string | undefined)[]): Promise<string[]> {
  const present = new Set(paths.filter((path): path is string => path !== undefined && existsSync(path)));
  const texts = await Promise.all(Array.from(present, (path) => readFile(path, "utf8")));
  return texts.flatMap((text) => pemBlocks(text, "CERTIFICATE"));
}

const byContent = (certificates: readonly string[]) =>
  new Map(certificates.map((pem) => [pem.replace(/\s/g, ""), pem]));

export async function readHostTrust(env: NodeJS.ProcessEnv): Promise<HostTrust> {
  const configured = byContent(await certificatesIn([...SYSTEM_BUNDLES, env.SSL_CERT_FILE, env.NODE_EXTRA_CA_CERTS]));
  const shipped = await certificatesIn(await Array.fromAsync(glob(DISTRIBUTION_ROOTS)));
  const wellKnown = byContent([...rootCertificates, ...shipped]);
  return {
    all: [...new Map([...byContent(rootCertificates), ...configured]).values()],
    added: [...configured].filter(([content]) => !wellKnown.has(content)).map(([, pem]) => pem),
  };
}
