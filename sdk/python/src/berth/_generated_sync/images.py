# Generated from _async/images.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from typing_extensions import Unpack

from berth._generated_sync.api import Request
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_sync.upload import Content
from berth._errors import ConnectionFailedError
from berth._generated_api import routes
from berth._generated_api.keywords import PullImageSettings
from berth._generated_api.models import Image, ImageProgress
from berth._runtime.on_threads import Returned, resolve
from berth._values import Size

_OnProgress: TypeAlias = Callable[[ImageProgress], Returned[object]] | None


def _add(request: Request, on_progress: _OnProgress) -> Image:
    image = None
    with request.lines(lambda event: event) as events:
        for event in events:
            if event["type"] == "done":
                image = Image(event["image"])
            elif event["type"] == "progress" and on_progress:
                resolve(on_progress(ImageProgress(event)))
    if image is None:
        raise ConnectionFailedError("the server stopped before the image was ready", hint="try again", connected=True)
    return image


class Images(Part):
    """Images are the whole host's. Any key lists them, and only the operator's changes them."""

    def list(self) -> Stream[Image]:
        """Newest first. Of several with one name, the first is the one that the name means."""
        return self._pages(Image, routes.listImages)

    def build(self, recipe: str, *, mirror: str | None = None, on_progress: _OnProgress = None) -> Image:
        """Builds one of Berth's own images afresh, such as "debian-13"."""
        return _add(self._request(routes.buildImage, body={"recipe": recipe, "mirror": mirror}), on_progress)

    def pull(
        self, reference: str, *, on_progress: _OnProgress = None, **settings: Unpack[PullImageSettings]
    ) -> Image:
        """Has the server fetch an image from a registry."""
        return _add(self._request(routes.pullImage, body={"reference": reference, **settings}), on_progress)

    def import_(
        self,
        file: Content,
        *,
        name: str | None = None,
        max_size: Size | None = None,
        on_progress: _OnProgress = None,
    ) -> Image:
        """Adds an OCI archive, a `docker save` archive or a root tarball: a local file's path, or its bytes."""
        upload = Path(file) if isinstance(file, str) else file
        query = {"name": name, "max_size": max_size}
        return _add(self._request(routes.importImage, query=query, upload=upload), on_progress)

    def delete(self, image: str) -> None:
        """By name or digest. It raises InUseError while a machine or a snapshot stands on it."""
        self._call(routes.deleteImage, image)
