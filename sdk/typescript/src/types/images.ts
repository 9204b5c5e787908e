import type { Size } from "./values.ts";

export interface ImageProgress {
  stage: string;
  /** How far the stage has got. */
  detail?: string;
}

export interface BuildImageSettings {
  /** An apt mirror, in place of the host's. */
  mirror?: string;
}

export interface ImportImageSettings {
  /** By default, the name that it comes with. */
  name?: string;
  /** It is refused if it unpacks to more than this. 20G by default. */
  maxSize?: Size;
}

export interface PullImageSettings extends ImportImageSettings {
  /** For this pull alone. It is not stored. */
  login?: { username: string; password: string };
  /** Accept plain HTTP, and a certificate that the host does not trust. */
  insecure?: boolean;
}
