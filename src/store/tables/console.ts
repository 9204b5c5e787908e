export interface ConsoleTables {
  /** A link's code, or the session that it was traded for. It has no rights of its own: they are read from its key. */
  consoleTokens: {
    /** SHA-256 of the token. */
    hash: string;
    kind: "code" | "session";
    /** Where it acts, unless an operator's request names another project. */
    projectId: string;
    /** Null if root asked. */
    keyId: string | null;
    expiresAt: number;
  };
}
