/** A file's metadata is kept in extended attributes of this prefix. `bytes` counts keys with it, and values. */
export const FILE_METADATA = { prefix: "user.e2b.", keyBytes: 246, bytes: 4096 } as const;
