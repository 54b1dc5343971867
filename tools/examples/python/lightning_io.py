"""Lightning's checkpoints through h5ckpt: `Trainer(plugins=[H5ckptIO()])`."""

from pathlib import Path
from typing import Any

import h5ckpt
from lightning.pytorch.plugins.io import CheckpointIO


class H5ckptIO(CheckpointIO):  # type: ignore[misc, unused-ignore]
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        h5ckpt.save(checkpoint, path, format="h5ckpt")

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> Any:
        return h5ckpt.load(path)

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)
