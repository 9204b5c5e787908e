export interface ServerTables {
  /** Each is alive for as long as its session holds the advisory lock of its id. `name` is for people. */
  servers: { id: string; name: string };
  /** `queue` is the ids of the servers that want it, each followed by a space. The first has it. */
  turns: { key: string; queue: string };
  /** Tells whether a server has the key that the others have, and gives nothing away. */
  sharedKeys: { name: "vault" | "admin"; keyId: string };
}
