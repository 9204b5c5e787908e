import { useDesktopRequests, useHeldEffects } from "../api/queries.ts";

export const useInboxCount = (): number =>
  (useHeldEffects().data?.length ?? 0) + (useDesktopRequests().data?.length ?? 0);
