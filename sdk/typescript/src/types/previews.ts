import type { Duration, Timestamp } from "./values.ts";

/** With neither, the link is private. */
export interface LinkSettings {
  /** Make a share link that lasts this long. It needs no cookies, so it also works in a frame on another site. */
  expires?: Duration;
  /** Let anybody in at the plain address, until it is revoked. */
  public?: boolean;
}

export interface PreviewLink {
  /** Unless it is public, it holds a secret that is shown only this once. */
  url: string;
  port: number;
  access: "private" | "shared" | "public";
  expiresAt: Timestamp | null;
}

export interface Preview {
  port: number;
  /** The plain address, which holds no secret. */
  url: string;
  public: boolean;
  privateLinks: number;
  shareLinks: number;
}

export interface ListeningPort {
  address: string;
  port: number;
}
