"""From what the user typed to a GGUF file and its hash.

A model that has been fetched once is found again without the network, and stays at that revision.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import LLMError, check_format
from ...io.files import cache_home, cannot_write, written_whole
from ...io.progress import console, progress_bar
from ..questions import digest
from .lora import base_of, is_lora
from .names import HubName, is_commit

FORMAT = 1

# Files that lie beside a model: a vision projector, draft heads, or the statistics for quantising.
_NO_MODEL = re.compile(
    r"mmproj|(^|/)(imatrix|mtp-|eagle3-|dflash-|dspark-)[^/]*$|imatrix\.gguf$", re.IGNORECASE
)
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")


@dataclass(frozen=True)
class WeightsFile:
    """A GGUF file, or the first of several, the SHA-256 of all their bytes, and their commit on the hub."""

    path: Path
    sha256: str
    lora: "WeightsFile | None" = None
    revision: str | None = None


def find_weights(source: str) -> WeightsFile:
    """Resolve a GGUF file, a folder, a Hugging Face name, a LoRA's file, or `model+lora.gguf`."""
    if "+" in source and not Path(source).expanduser().exists():
        if halves := _halves(source):
            return _with_lora(halves[0], _find(halves[1]))
        if source.endswith(".gguf") and not HubName.parse(source):
            raise LLMError(
                f"There is no file {source}. If you meant MODEL+LORA, check the name of the LoRA's file."
            )
    found = _find(source)
    return _with_lora(None, found) if is_lora(found.path) else found


def is_fetched(source: str) -> bool:
    """Tell whether `find_weights` would download nothing for a name on the hub."""
    name = HubName.parse(source)
    return name is None or Path(source).expanduser().exists() or _fetched(name) is not None


def anywhere(source: str) -> str:
    """Return a model's name as it must be given from any other working folder."""
    if "://" in source:
        return source
    if (path := Path(source).expanduser()).exists():
        return str(path.absolute())
    halves = _halves(source)
    return "+".join(map(anywhere, halves)) if halves else source


def _halves(source: str) -> tuple[str, str] | None:
    """Split `model+lora.gguf`. Either path may have a plus of its own."""
    splits = ((source[: plus.start()], source[plus.end() :]) for plus in re.finditer(r"(?<=.)\+", source))
    return next((pair for pair in splits if Path(pair[1]).expanduser().is_file()), None)


def _with_lora(model: str | None, lora: WeightsFile) -> WeightsFile:
    if not is_lora(lora.path):
        raise LLMError(f"{lora.path} is not a LoRA, so it cannot follow a +. Give it as --llm by itself.")
    base, remedy = base_of(lora.path), f"Name its model with --llm MODEL+{lora.path}"
    if (name := model or (base and base.name)) is None:
        raise LLMError(f"{lora.path} is a LoRA that does not say what model it is for. {remedy}")
    try:
        found = _find(name)
    except LLMError as error:
        raise LLMError(f"{error} The LoRA needs that model. {remedy}") from error
    if base and found.sha256 != base.sha256:
        raise LLMError(
            f"The LoRA {lora.path} was trained for another model: {base.name} (SHA-256 {base.sha256[:12]}), "
            f"not {name} ({found.sha256[:12]}). {remedy}"
        )
    return replace(found, lora=lora)


def _find(source: str) -> WeightsFile:
    local, revision = Path(source).expanduser(), None
    if "://" in source:
        raise LLMError("A server has no weights file. Name a Hugging Face model, a GGUF file or a folder.")
    if source == "rules":
        raise LLMError("This model has no rule-based baseline, so 'rules' cannot answer its questions.")
    if source and local.is_dir():
        path = _from_folder(local)
    elif local.is_file():
        path = _from_folder(local.parent) if local.suffix == ".safetensors" else local
    elif name := HubName.parse(source):
        path, revision = _from_hub(name)
    else:
        raise LLMError(
            f"The model {source!r} was not found. Give a GGUF file, a folder of safetensors, "
            "or a Hugging Face name such as HuggingFaceTB/SmolLM2-360M-Instruct."
        )
    parts = [path.with_name(name) for name in shards(path.name)]
    try:
        with parts[0].open("rb") as file:
            if file.read(4) != b"GGUF":
                raise LLMError(f"{path} is corrupt, or is not a GGUF model. Delete it and fetch it again.")
        # llama.cpp loads a split model only from its first part.
        return WeightsFile(parts[0], _hash(parts), revision=revision)
    except OSError as error:
        raise LLMError(f"The model file {error.filename} cannot be read: {error.strerror}.") from error


def find_files(source: str, names: Sequence[str]) -> tuple[Path, str | None]:
    """Return a folder with the named files of a model, and their commit if they come from the hub."""
    if (local := Path(source).expanduser()).is_dir():
        if missing := [name for name in names if not (local / name).is_file()]:
            raise LLMError(f"The folder {local} lacks {', '.join(missing)}.")
        return local, None
    if (wanted := HubName.parse(source)) is None or wanted.file:
        raise LLMError(f"{source!r} is neither a local path nor a Hugging Face name.")
    if folder := fetched_files(wanted, names):
        return folder, folder.name
    from .hub import Repository

    with _alone(home := wanted.home("files")):
        remote = Repository(wanted.repository, wanted.revision, home)
        return remote.fetch(names), remote.revision


def fetched_files(wanted: HubName, names: Sequence[str]) -> Path | None:
    """Return the folder into which `find_files` has downloaded some files. It is named after their commit."""
    folders = sorted(wanted.home("files").glob("*"))
    if wanted.revision and is_commit(wanted.revision):
        folders += HubName(wanted.repository).home("files").glob(f"{wanted.revision}*")
    return next((each for each in folders if all((each / name).is_file() for name in names)), None)


def shards(name: str) -> list[str]:
    """Return the names of all the files of a GGUF model, given that of one."""
    if found := _SHARD.search(name):
        return [_SHARD.sub(f"-{n + 1:05}-of-{found[2]}.gguf", name) for n in range(int(found[2]))]
    return [name]


def choose_gguf(names: Sequence[str], wanted: str | None, where: str) -> str:
    """Pick the file that was asked for, or the only one, or the 16-bit one."""
    models = _models_among(names)
    if wanted and wanted in names:  # a model whose name only looks like that of a side file
        return shards(wanted)[0]
    if wanted is None and len(models) == 1:
        return models[0]
    for tag in [wanted] if wanted else ["f16", "fp16", "bf16"]:
        ending = re.compile(rf"(^|[-_./]){re.escape(tag)}(-\d{{5}}-of-\d{{5}})?(\.gguf)?$", re.IGNORECASE)
        if len(matches := [name for name in models if ending.search(name)]) == 1:
            return matches[0]
    # Quantisations behave like different populations, so none is picked for the user.
    raise LLMError(
        f"Say which file of {where} to use, by its path or as in owner/repository:Q8_0. "
        f"It has: {', '.join(models) or 'no GGUF models'}."
    )


def _models_among(names: Sequence[str]) -> list[str]:
    return [name for name in names if name == shards(name)[0] and not _NO_MODEL.search(name)]


def _from_folder(folder: Path) -> Path:
    # A LoRA or a place adapter may have been saved beside its model.
    ggufs = sorted(path for path in folder.glob("*.gguf") if path.is_file())
    names = [path.name for path in ggufs if not is_lora(path)]
    if any(folder.glob("*.safetensors")) and (not names or (folder / "config.json").exists()):
        from .convert import convert, source_files

        target = cache_home() / "models" / f"folder-{_stamp(source_files(folder))}" / "model.gguf"
        with _alone(target.parent):
            if not target.exists():
                convert(folder, target)
        return target
    if names := names or [path.name for path in ggufs]:
        return folder / choose_gguf(names, None, str(folder))
    raise LLMError(f"The folder {folder} holds no .safetensors or .gguf model.")


def _from_hub(name: HubName) -> tuple[Path, str]:
    if found := _fetched(name):
        return found
    from .convert import DESCRIPTIONS, NotConvertibleError, check_convertible, convert, files_to_convert
    from .hub import Repository

    with _alone(home := name.home()):
        if found := _fetched(name):
            return found
        remote = Repository(name.repository, name.revision, home / "download")
        ggufs = [file for file in remote.files if file.endswith(".gguf")]
        if needed := [] if name.file else files_to_convert(remote.files):
            try:  # before the gigabytes
                check_convertible(remote.fetch([file for file in needed if file in DESCRIPTIONS]))
            except NotConvertibleError as error:
                if own := _models_among(ggufs):
                    raise LLMError(f"{error} It has its own, such as {name.repository}:{own[0]}") from None
                raise
            convert(remote.fetch(needed), path := home / "model.gguf")
            shutil.rmtree(home / "download", ignore_errors=True)
        elif ggufs or name.file:
            file = choose_gguf(ggufs, name.file, name.repository)
            path = remote.fetch(shards(file)) / file
        else:
            raise LLMError(f"{name.repository} has neither safetensors nor GGUF weights.")
        where = path.relative_to(home) if path.is_relative_to(home) else path
        with written_whole(home / "source.json") as scratch:
            content = {"format": FORMAT, "revision": remote.revision, "path": where.as_posix()}
            scratch.write_text(json.dumps(content))
    return path, remote.revision


def _fetched(name: HubName) -> tuple[Path, str] | None:
    """Return a model's file and commit. What was fetched as the latest also serves under its commit."""
    if name.revision and is_commit(name.revision):
        latest = _fetched(name._replace(revision=None))
        if latest and latest[1].startswith(name.revision):
            return latest
    record = name.home() / "source.json"
    try:
        content = json.loads(record.read_text())
        check_format(content["format"], FORMAT, record, remedy=f"delete {record.parent}")
        path, revision = record.parent / content["path"], str(content["revision"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return (path, revision) if path.is_file() else None


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    """Let one process at a time fill a model's folder, and clear up after one that was killed."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            console.print("Waiting for another process that is preparing the same model")
            lock.acquire()
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        for leftover in folder.glob(".partial-*"):
            leftover.unlink()
        yield
    finally:
        lock.release()


def _stamp(paths: Sequence[Path]) -> str:
    """Name some files by what changes when they are rewritten, without reading them."""
    stats = [(str(path.resolve()), path.stat()) for path in paths]
    return digest(*((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats)).hex()


def _hash(paths: Sequence[Path]) -> str:
    memo = cache_home() / "hashes" / _stamp(paths)
    if memo.is_file() and re.fullmatch("[0-9a-f]{64}", known := memo.read_text(errors="replace")):
        return known
    sha256, done, total = hashlib.sha256(), 0, sum(path.stat().st_size for path in paths)
    with progress_bar("Fingerprinting the weights", total, show=total > 1e9) as update:
        for path in paths:
            with path.open("rb") as file:
                while chunk := file.read(1 << 24):
                    sha256.update(chunk)
                    update(done := done + len(chunk))
    with written_whole(memo) as scratch:
        scratch.write_text(sha256.hexdigest())
    return sha256.hexdigest()
