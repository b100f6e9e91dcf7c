"""The boards that configs describe, each with the ways in which a model can be placed on it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from npuperf.errors import ConfigError
from npuperf.hardware import Config, read_config, with_settings
from npuperf.hardware.ini import read_document, shipped_files


@dataclass(frozen=True)
class Board:
    name: str
    # As `--config` takes it.
    file: str
    placements: tuple[Config, ...]


def placements_beside(config: Config) -> Iterator[Config]:
    """Every system of the config's files that names a board, in each memory mode that can be used there."""
    document, names = config.source.document, config.names
    systems, modes = document.names("System_Config"), document.names("Memory_Mode")
    for system, mode in product(systems or [names.system_config], modes or [names.memory_mode]):
        # A mode that this system cannot have is refused.
        with suppress(ConfigError):
            placement = with_settings(config, {"system_config": system, "memory_mode": mode})
            if placement.system.board and mode in (placement.system.board_memory_modes or [mode]):
                yield placement


def boards_in(file: str | Path) -> list[Board]:
    """A file that names no board is taken for one, as its defaults describe it."""
    config = read_config([file], {})
    by_name: dict[str, list[Config]] = {}
    for placement in placements_beside(config):
        by_name.setdefault(placement.system.board, []).append(placement)
    by_name = by_name or {Path(file).stem: [config]}
    return [Board(name, str(file), tuple(placements)) for name, placements in by_name.items()]


def boards_of(files: Iterable[str | Path]) -> list[Board]:
    """Boards of one name, such as a shipped one and its calibration, are told apart by their files."""
    boards = [board for file in dict.fromkeys(files) for board in boards_in(file)]
    names = Counter(board.name for board in boards)
    return [replace(one, name=f"{one.name} ({one.file})") if names[one.name] > 1 else one for one in boards]


def shipped_boards() -> list[Board]:
    def names_a_board(path: Path) -> bool:
        return any("board" in section.settings for section in read_document(path).sections.values())

    return [board for path in shipped_files() if names_a_board(path) for board in boards_in(path.name)]
