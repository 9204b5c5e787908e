// Who may log in to which machine, and for how long.
import { UserName } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { repeat } from "../../lib/waiting.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { reach, type Visit } from "../machines/reach.ts";
import { findMachine, lookUpMachine } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { fingerprintOf, isSignedBy, type Signature } from "./public-key.ts";

const RECHECK_MS = 1000;

/** The machine that a connection through the API is for. On the SSH port, the user name says. */
export interface Destination {
  projectId: string;
  machineId: string;
  apiKeyId: string | undefined;
}

export interface Login extends Destination {
  caller: Caller;
  sshKeyId: string;
  user: string;
}

export interface Attempt {
  /** `[USER+]MACHINE`, or with a destination, `USER`. */
  username: string;
  /** The public key, as it is sent on the wire. */
  key: Buffer;
  destination?: Destination | undefined;
}

export async function findDestination(core: Core, caller: Caller, reference: string): Promise<Destination> {
  const { id, projectId } = await findMachine(core, caller, reference, "operate");
  return { projectId, machineId: id, apiKeyId: caller.keyId };
}

async function match(core: Core, { username, key, destination }: Attempt) {
  const plus = username.indexOf("+");
  const [user, reference] = destination
    ? [username, destination.machineId]
    : [plus < 0 ? "root" : username.slice(0, plus), username.slice(plus + 1)];
  if (!UserName.safeParse(user).success) return undefined;
  const rows = await core.db.selectFrom("sshKeys").selectAll().where("fingerprint", "=", fingerprintOf(key)).execute();
  const matches = [];
  for (const row of rows) {
    const machine = await lookUpMachine(core.db, row.projectId, reference);
    if (machine) matches.push({ row, machine, user });
  }
  // Anybody can add somebody else's public key to a project. A guess between two machines of one name could
  // therefore hand a user's input and agent to a stranger. An id is never ambiguous.
  return matches.length === 1 ? matches[0] : undefined;
}

/** Whether a signature by this key would be accepted. Clients ask before they unlock a key. */
export async function wouldAdmit(core: Core, attempt: Attempt): Promise<boolean> {
  return (await match(core, attempt)) !== undefined;
}

/** Undefined for every kind of refusal, so that none can be told from another. */
export async function logIn(core: Core, attempt: Attempt, signed: Signature): Promise<Login | undefined> {
  const found = await match(core, attempt);
  if (!found || !isSignedBy(found.row.publicKey, signed)) return undefined;
  const { row, machine, user } = found;
  const { projectId } = row;
  const caller: Caller = { projectId, scope: "operate", operator: false, actor: `ssh:${row.name}` };
  return { caller, projectId, machineId: machine.id, apiKeyId: attempt.destination?.apiKeyId, sshKeyId: row.id, user };
}

async function stillHolds(core: Core, { sshKeyId, apiKeyId, projectId, machineId }: Login): Promise<boolean> {
  const has = async (table: "sshKeys" | "apiKeys", id: string): Promise<boolean> =>
    (await core.db.selectFrom(table).select("id").where("id", "=", id).executeTakeFirst()) !== undefined;
  return (
    (await has("sshKeys", sshKeyId)) &&
    (apiKeyId === undefined || (await has("apiKeys", apiKeyId))) &&
    (await lookUpMachine(core.db, projectId, machineId)) !== undefined
  );
}

/** Wakes the machine for a new session or forward, which a revoked key does not get even for a moment. */
export async function enter(core: Core, login: Login): Promise<Visit> {
  if (await stillHolds(core, login)) return reach(core, login.caller, login.machineId);
  throw new BerthError("unauthenticated", "this login's key was revoked, or its machine deleted", {
    hint: "`berth ssh-key ls` and `berth ls` show what there is",
  });
}

/** Records a connection and wakes its machine. Until it is disposed, `end` is called if the login stops holding. */
export function holdConnection(core: Core, login: Login, peer: { from: string; end(): void }): Disposable {
  const { caller, machineId, sshKeyId, user } = login;
  const began = Date.now();
  const note = (kind: string, data: object): void =>
    inBackground(core, "record an SSH connection", record(core.db, caller, { kind, machineId, data }));
  note("ssh.connected", { sshKeyId, user, from: peer.from });
  // If it cannot be woken, each session tries again and tells its user why not.
  enter(core, login).then(
    (here) => here[Symbol.dispose](),
    (err: unknown) => core.log.debug({ err, machine: machineId }, "a login did not wake its machine"),
  );

  const held = new DisposableStack();
  held.defer(() => note("ssh.disconnected", { sshKeyId, durationMs: Date.now() - began }));
  const check = async (): Promise<void> => {
    if (!(await stillHolds(core, login))) peer.end();
  };
  held.use(repeat(RECHECK_MS, check, (err) => core.log.error({ err }, "cannot check an SSH login")));
  return held;
}
