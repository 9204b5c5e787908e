import ssh2, { type ParsedKey } from "ssh2";
import type { SshGateway } from "../../contract/api/ssh.ts";
import type { Core } from "../core.ts";
import { isSignedBy, publicHalf } from "./public-key.ts";

/** ssh2 drops a leading zero byte from about 1 key in 200, so each is tried before it is kept. */
export function generateHostKey(): string {
  const data = Buffer.from("berth");
  for (;;) {
    const text = ssh2.utils.generateKeyPairSync("ed25519").private;
    const key = ssh2.utils.parseKey(text);
    if (key instanceof Error) continue;
    if (isSignedBy(publicHalf(key).publicKey, { data, signature: key.sign(data) })) return text;
  }
}

/** The one key for all machines, made at the first start. No machine ever holds it. */
export async function hostKey(core: Core): Promise<ParsedKey> {
  const type = "ssh-ed25519";
  const row = await core.db.selectFrom("sshHostKeys").selectAll().where("type", "=", type).executeTakeFirst();
  if (row) {
    const key = ssh2.utils.parseKey(row.privateKey);
    if (key instanceof Error) throw key;
    return key;
  }
  await core.db
    .insertInto("sshHostKeys")
    .values({ type, privateKey: generateHostKey() })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  await core.store.flush();
  return hostKey(core);
}

export async function describeGateway(core: Core): Promise<SshGateway> {
  const { publicKey, fingerprint } = publicHalf(await hostKey(core));
  return { port: core.settings.sshPort ?? core.settings.sshListen.port, hostKey: publicKey, fingerprint };
}
