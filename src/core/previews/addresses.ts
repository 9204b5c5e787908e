// A preview's host name: PORT-ID.DOMAIN, or for a share link PORT-ID-SECRET.DOMAIN. One label, for a wildcard certificate.
import { randomBytes } from "node:crypto";

/** Carries a private link's secret, once. A browser then holds it in a cookie. */
export const LINK_PARAMETER = "berth_preview";

export interface PreviewSettings {
  listen: { host: string; port: number };
  previewListen?: { port: number } | undefined;
  previewDomain?: string | undefined;
  /** These two are what browsers use, where a reverse proxy stands in between. */
  previewScheme?: "http" | "https" | undefined;
  previewPort?: number | undefined;
  tlsCert?: string | undefined;
  /** Seconds that a request waits for a port to come up. */
  previewWait: number;
}

export interface PreviewName {
  machineId: string;
  port: number;
  shareSecret?: string | undefined;
}

/** Whatever looks like this is kept from the API, so that no preview ever shares an origin with it. */
const PREVIEW_LIKE = /^\d+-m-[^.]*\./i;
const HOST = /^([1-9]\d{0,4})-(m-[0-9a-z]{16})(?:-([0-9a-f]{32}))?\.([a-z0-9.-]+?)(?::(\d{1,5}))?$/;

/** 128 bits, in letters that a host name keeps. */
export const newSecret = (): string => randomBytes(16).toString("hex");

export const looksLikePreview = (host: string | undefined): boolean => PREVIEW_LIKE.test(host ?? "");

const domainOf = (settings: PreviewSettings): string => settings.previewDomain ?? "localhost";

/** `seenPort` is the one in a request's Host header, which differs from the listener's behind `ssh -L` and the like. */
export function originOf(settings: PreviewSettings, name: PreviewName, seenPort?: string): string {
  const scheme = settings.previewScheme ?? (settings.tlsCert ? "https" : "http");
  const ownPort = settings.previewScheme ? "" : (settings.previewListen ?? settings.listen).port;
  const label = [name.port, name.machineId, name.shareSecret ?? []].flat().join("-");
  return new URL(`${scheme}://${label}.${domainOf(settings)}:${settings.previewPort ?? seenPort ?? ownPort}`).origin;
}

/** The preview that a Host header names, and the origin that the browser knows it by. */
export function parseHost(settings: PreviewSettings, host = ""): (PreviewName & { origin: string }) | undefined {
  const [, port, machineId, shareSecret, domain, seenPort = ""] = HOST.exec(host.toLowerCase()) ?? [];
  if (!machineId || domain !== domainOf(settings) || Math.max(Number(port), Number(seenPort)) > 65_535)
    return undefined;
  const name = { machineId, port: Number(port), shareSecret };
  return { ...name, origin: originOf(settings, name, seenPort) };
}
