/** What one machine may take of the gateway. docs/network.md lists these. */
export const LIMITS = {
  connections: 1024,
  upstreamConnections: 1024,
  requests: 1024,
  streamsPerConnection: 100,
  headerBytes: 64 * 1024,
  headers: 256,
  /** Look-ups in progress on the host. More wait their turn. */
  lookups: 4,
  dnsQueries: { perSecond: 1000, burst: 4000 },
  certificates: { perSecond: 20, burst: 200 },
  /** Stand-in addresses that a machine may add to the table in its life. */
  standIns: { allowed: 20_000, denied: 1000 },
  /** Distinct decisions that wait for the server. */
  pendingEvents: 500,
  /** For the first bytes, a TLS handshake, or dialling. */
  setUpMs: 30_000,
};

/** A token bucket. Each call says whether one more is within the rate. */
export function createRate({ perSecond, burst }: { perSecond: number; burst: number }): () => boolean {
  let [tokens, last] = [burst, performance.now()];
  return () => {
    const now = performance.now();
    [tokens, last] = [Math.min(burst, tokens + ((now - last) / 1000) * perSecond), now];
    if (tokens < 1) return false;
    tokens -= 1;
    return true;
  };
}
