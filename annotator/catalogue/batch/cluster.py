"""Running a batch's tasks on dask.distributed. Workers must see the files under the same paths."""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

from annotator.catalogue.batch.tiles import Tile
from annotator.errors import InputError, needs_extra

if TYPE_CHECKING:
    from annotator.catalogue.batch.run import Batch, Outcome

SECONDS_TO_CONNECT = 10


def run_on_cluster(
    batch: "Batch", tiles: Sequence[Tile], address: str
) -> Generator[tuple[Tile, "Outcome"], None, None]:
    with needs_extra("cluster", "--scheduler"):
        from distributed import Client, KilledWorker, as_completed
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers at {address}: check its address.") from error
    with client:
        # The batch is a task and not scattered data, so the scheduler can send it again if its worker dies.
        shared = client.submit(_itself, batch, pure=False)
        futures = {client.submit(type(batch).run, shared, tile, pure=False): tile for tile in tiles}
        for future in as_completed(futures, loop=client.loop):
            tile = futures[future]
            try:
                yield tile, future.result()
            except KilledWorker:
                yield tile, f"{tile.source}: each worker that tried it died, perhaps for lack of memory."
            except Exception as error:
                raise InputError(
                    f"the cluster failed ({error!r}): check that it is up, and that its workers have "
                    "this version of galaxy-annotator."
                ) from error


def _itself(batch: "Batch") -> "Batch":
    return batch
