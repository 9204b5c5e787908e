# Generated from _async/environments.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Callable
from contextlib import suppress

from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._errors import BadResponseError, BerthError, ConnectionFailedError
from berth._generated_api import routes
from berth._generated_api.errors import NotFoundError
from berth._generated_api.keywords import Recipe
from berth._generated_api.models import BuildOutput, BuildStep, Environment
from berth._local.sources import at_field, describe_recipe
from berth._results import BuiltEnvironment
from berth._runtime.on_threads import Job, Returned, blocking, resolve
from berth._values import StrPath
from berth._wire.model import Json

# A server that does not hear of it gives the build up by itself, later.
_CANCEL_SECONDS = 10


class Environments(Part):
    def build(
        self,
        recipe: Recipe,
        *,
        refresh: bool | None = None,
        no_cache: bool | None = None,
        directory: StrPath = ".",
        within: StrPath | None = None,
        on_event: Callable[[BuildStep | BuildOutput], Returned[object]] | None = None,
    ) -> BuiltEnvironment:
        """Builds what berth.yaml holds, running only the steps that are not cached. Interrupting it cancels the build.

        A relative `source` starts at `directory`, and one outside `within` is refused: give that for a recipe that
        somebody else wrote. `on_event` is told of each step and each piece of output once.

            berth.environments.build({"name": "shop", "files": ["package.json"], "setup": ["npm install"]})
        """
        described, sources = blocking(describe_recipe, recipe, directory, within)
        body = {"recipe": described, "refresh": refresh, "no_cache": no_cache}
        query: Json = {}
        reached = 0

        def cancel() -> None:
            # It is over already if it failed on the server.
            with suppress(BerthError):
                self._call(routes.cancelBuild, query["resume"])

        try:
            with self._api.follow(
                lambda: self._request(routes.buildEnvironment, query=query, body=body), lambda _: False
            ) as events:
                for event in events:
                    told: BuildStep | BuildOutput | None = None
                    if event["type"] == "built":
                        return BuiltEnvironment({**event["environment"], "steps": event["steps"]})
                    if event["type"] == "started":
                        query["resume"] = event["build"]
                    elif event["type"] == "upload":
                        source = sources[event["digest"]]
                        # Another build has brought the same bytes, or this one is over. Its stream tells which.
                        with suppress(NotFoundError), at_field(source.field):
                            self._call(routes.uploadToBuild, query["resume"], event["digest"], upload=source.open)
                    elif event["type"] == "output":
                        query.update(command=event["command"], cursor=event["cursor"])
                        told = BuildOutput(event)
                    elif event["type"] == "step" and event["number"] > reached:
                        reached, told = event["number"], BuildStep(event)
                    if told and on_event:
                        resolve(on_event(told))
            raise BadResponseError("the build's stream ended with no result", hint="build again")
        except BaseException as error:
            if "resume" in query and not isinstance(error, ConnectionFailedError):
                Job(cancel).wait(_CANCEL_SECONDS)
            raise

    def get(self, environment: str) -> Environment:
        """By name or id."""
        return Environment(self._call(routes.getEnvironment, environment))

    def list(self) -> Stream[Environment]:
        """Oldest first."""
        return self._pages(Environment, routes.listEnvironments)

    def delete(self, environment: str) -> None:
        """With its cache. Its machines stay, and keep its rules as their own."""
        self._call(routes.deleteEnvironment, environment)
