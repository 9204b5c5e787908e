import type { BuildImage, ImportImage, PullImage } from "../../contract/api/images.ts";
import type { ByteStream } from "./guest.ts";

export interface HostImage {
  name: string;
  digest: string;
  bytes: number;
  createdAt: string;
  /** "built", "archive", or the reference that it was pulled by. */
  source?: string | undefined;
  /** It came with an imported machine, and `find` does not find it. */
  imported?: boolean | undefined;
}

export interface ImageWork {
  signal?: AbortSignal | undefined;
  onProgress: (stage: string, detail?: string) => void;
}

/** Whatever adds an image either returns it whole, or leaves nothing. */
export interface HostImages {
  /** What a machine gets unless it asks for another. */
  defaultName: string;
  /** The digest of the image whose programs the host itself is using. */
  hostsOwn: string;
  /** Newest first. Of several with one name, the first is the one that the name means. */
  list(): Promise<HostImage[]>;
  /** By name, digest, or the first 12 or more digits of one. */
  find(nameOrDigest: string): Promise<HostImage | undefined>;
  build(request: BuildImage, work: ImageWork): Promise<HostImage>;
  pull(request: PullImage, work: ImageWork): Promise<HostImage>;
  import(request: ImportImage & { file: ByteStream }, work: ImageWork): Promise<HostImage>;
  /** With `name`, only that name of it goes, and its files stay if it has another. */
  remove(digest: string, name?: string): Promise<void>;
}
