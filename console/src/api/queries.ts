// Pages stay current by asking again, and only while they are visible. A stream for each would use up the six
// connections that a browser allows to one origin, over all of its tabs.
import type { DesktopRequest, Identity, Scope } from "@berth/sdk";
import { QueryClient, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { api, berth, first } from "./client.ts";

export const EVERY = { moment: 2000, while: 10_000, never: false } as const;

export const queryClient = new QueryClient({
  // The SDK does the retrying. And a server on loopback is there also when the browser thinks that it is offline.
  defaultOptions: { queries: { retry: false, networkMode: "always", staleTime: 1000 } },
});

type Read<Data> = (options: { signal: AbortSignal }) => Promise<Data>;

/** For what wakes nothing. */
export function useLive<Data>(
  key: unknown[],
  read: Read<Data>,
  every: number | false = EVERY.moment,
): UseQueryResult<Data> {
  return useQuery({ queryKey: key, queryFn: ({ signal }) => read({ signal }), refetchInterval: every });
}

/** Options for a query that is run when it comes on screen, and again only when asked. */
export const ONCE = { staleTime: "static", gcTime: 0 } as const;

/** For what counts as a use of the machine, such as its files, or is costly. */
export function useOnce<Data>(key: unknown[], read: Read<Data>): UseQueryResult<Data> {
  return useQuery({ queryKey: key, queryFn: ({ signal }) => read({ signal }), ...ONCE });
}

/** After a change. It leaves out what is read once. */
export const refresh = (): void => void queryClient.invalidateQueries();

export const useIdentity = () => useLive(["me"], (call) => api.json<Identity>("whoAmI", call), EVERY.never);

const SCOPES: (Scope | undefined)[] = ["read", "operate", "admin"];
export const useCan = (scope: Scope): boolean => SCOPES.indexOf(useIdentity().data?.scope) >= SCOPES.indexOf(scope);

export const useMachines = () => useLive(["machines"], (call) => berth.machines.list(call).toArray());
export const useLiveUsage = () => useLive(["usage", "live"], (call) => berth.usage.live(call), 3000);
export const useEnvironments = () =>
  useLive(["environments"], (call) => berth.environments.list(call).toArray(), EVERY.while);
export const useSecrets = () => useLive(["secrets"], (call) => berth.secrets.list(call).toArray(), EVERY.while);
export const useProjects = () => useLive(["projects"], (call) => berth.projects.list(call).toArray(), EVERY.never);

export const MOST_LISTED = 500;
export const useTasks = () => useLive(["tasks"], (call) => first(MOST_LISTED, berth.tasks.list(call)), EVERY.while);
export const useHeldEffects = () =>
  useLive(["effects", "held"], (call) => first(MOST_LISTED, berth.effects.list({ pending: true, ...call })));
export const useDesktopRequests = () =>
  useLive(["desktop-requests"], (call) =>
    api.json<{ items: DesktopRequest[] }>("listDesktopRequests", call).then(({ items }) => items),
  );
