"""Episodes to and from Minari's datasets."""

import inspect
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from qcade import checks
from qcade.evaluation.evaluator import add_references
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.levels import evaluated_levels
from qcade.evaluation.report import Report
from qcade.runs import compressed
from qcade.runs.compressed import CompressedRows
from qcade.runs.episodes import Episode, in_parts, structured

World = dict[str, Any] | None

_CHUNK_BYTES = 1 << 19  # HDF5 compresses chunk by chunk, and keeps 1 MB of them unpacked
_LEAST_BYTES = 4096  # of an array that is compressed


def read(dataset: Any) -> tuple[list[Episode], World]:
    if isinstance(dataset, str):
        dataset = _minari().load_dataset(dataset)
    episodes = []
    for given in dataset.iterate_episodes():
        infos = given.infos or {}
        seen = structured(dataset.observation_space, given.observations)
        count = len(seen) - int(np.sum(infos.get("repeated_observation", 0)))
        q_star = infos["q_star"][:count] if len(infos.get("q_star", ())) == len(seen) else None
        level = _constant(infos, "level", "iu")
        episode = Episode(
            seen[:count], given.actions, given.rewards, given.terminations, q_star,
            None if q_star is None else _constant(infos, "gamma", "f"),
            None if level is None or level < 0 else level,
        )  # fmt: skip
        episode.rows = compressed.joined([episode.rows])
        episodes.append(episode)
    return episodes, json.loads(dataset.storage.metadata.get("qcade_world", "null"))


def _constant(infos: dict[str, Any], name: str, kinds: str) -> Any:
    """A dataset from elsewhere may mean anything by the name, and then there is none."""
    values = np.asarray(infos.get(name))
    return values.item(0) if values.dtype.kind in kinds and len(np.unique(values)) == 1 else None


def write(
    episodes: list[Episode], world: World, dataset_id: str, facts: EnvFacts,
    metadata: dict[str, Any],
) -> Any:  # fmt: skip
    minari, space = _minari(), facts.env.observation_space
    if "jpeg_encoding" in inspect.signature(minari.create_dataset_from_buffers).parameters:
        metadata = {"jpeg_encoding": False, **metadata}
    elif isinstance(space, gym.spaces.Box) and space.dtype == np.uint8:
        # Minari 0.5.3 has no other way to keep images from becoming JPEGs.
        space = gym.spaces.Box(space.low, space.high, dtype=np.uint16)
    if cut := sum(len(e.rows) == len(e.actions) and not e.terminated for e in episodes):
        message = (
            f"Minari needs the observation after an episode's last step, and {cut} episodes that "
            'were cut lack it. The one before stands in, marked by infos["repeated_observation"]'
        )
        warnings.warn(message, checks.QcadeWarning, stacklevel=3)
    spec = _portable_spec(facts)
    with warnings.catch_warnings():  # it asks for an author, a link and so on, one by one
        warnings.filterwarnings("ignore", ".*None", UserWarning)
        storage = minari.create_dataset_from_buffers(
            dataset_id, [], spec, observation_space=space, action_space=facts.env.action_space,
            **metadata,
        ).storage  # fmt: skip
    try:
        compresses = storage.FORMAT == "hdf5" and not metadata.get("jpeg_encoding")
        contents = (_contents(episode, space, compresses) for episode in episodes)
        if compresses:
            _write_compressed(storage, contents)
        else:
            storage.update_episodes(
                minari.data_collector.EpisodeBuffer(**each) for each in contents
            )
        about = {
            "total_episodes": len(episodes),
            "total_steps": sum(len(episode.actions) for episode in episodes),
            "dataset_size": storage.get_size(),
            "qcade_world": json.dumps(world),
        }
        if not {"ref_max_score", "expert_policy"} & metadata.keys():
            scores = _reference_scores(facts)
            about |= {name: metadata.get(name, score) for name, score in scores.items()}
        storage.update_metadata(about)
    except BaseException:  # half a dataset would only block its name
        minari.delete_dataset(dataset_id)
        raise
    return minari.MinariDataset(storage)


def _contents(episode: Episode, space: gym.Space, compresses: bool) -> dict[str, Any]:
    """As Minari has it: observations and infos from the reset to after the last step."""
    steps, rows = len(episode.actions), episode.rows
    last, repeats = np.arange(steps) == steps - 1, len(rows) == steps
    seen = compressed.joined([rows, rows[-1:]] if repeats else [rows], space.dtype)
    constants = {"gamma": episode.gamma, "level": episode.level}
    infos = {name: np.full(steps + 1, v) for name, v in constants.items() if v is not None}
    if episode.q_star is not None:
        infos["q_star"] = episode.q_star.take(range(steps + 1), axis=0, mode="clip")
    if repeats:
        infos["repeated_observation"] = np.append(False, last)
    if not compresses:  # Minari's Arrow files cannot read back an info that is a flat array
        infos = {name: info if info.ndim > 1 else info.tolist() for name, info in infos.items()}
    stays_packed = compresses and not seen.dtype.names
    return {
        "observations": seen if stays_packed else in_parts(space, np.asarray(seen)),
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": last & episode.terminated,
        "truncations": last & (not episode.terminated),
        "infos": infos,
    }


def _write_compressed(storage: Any, contents: Iterator[dict[str, Any]]) -> None:
    """Minari cannot be asked to compress, but it reads through HDF5, which unpacks by itself."""
    import h5py

    # HDF5 1.10's index of chunks is a tenth the size of the older one.
    path = storage.data_path / "main_data.hdf5"
    with h5py.File(path, "a", libver=("v110", "v110"), track_order=True) as file:
        for number, content in enumerate(contents):
            _put(file, f"episode_{number}", content).attrs.update(
                id=number, total_steps=len(content["actions"])
            )


def _put(parent: Any, name: str, content: Any) -> Any:
    if isinstance(content, tuple):
        content = {f"_index_{index}": part for index, part in enumerate(content)}
    if isinstance(content, dict):
        group = parent.create_group(name)
        for key, part in content.items():
            _put(group, key, part)
        return group
    if isinstance(content, CompressedRows):  # each row is already what HDF5 keeps as a chunk
        shape = content.row_shape
        dataset = parent.create_dataset(
            name, content.shape, content.dtype, chunks=(1, *shape), compression="gzip"
        )
        for index, stream in enumerate(content.streams):
            dataset.id.write_direct_chunk((index, *[0] * len(shape)), stream)
        return dataset
    if content.nbytes < _LEAST_BYTES:
        return parent.create_dataset(name, data=content)
    chunks = content[: _CHUNK_BYTES // compressed.row_bytes(content) + 1].shape
    return parent.create_dataset(
        name, data=content, chunks=chunks, compression="gzip", compression_opts=compressed.LEVEL
    )


def _reference_scores(facts: EnvFacts) -> dict[str, float]:
    """Random play and the optimum, on the levels and within the limit that `evaluate` uses."""
    if facts.no_key:
        return {}
    key, report = facts.require_key(), Report(0.0, True, facts.episode_limit(None))
    add_references(report, key, evaluated_levels(key, None))
    if report.optimal_return is None or report.baselines is None:
        return {}
    return {"ref_min_score": report.baselines[0], "ref_max_score": report.optimal_return}


def _portable_spec(facts: EnvFacts) -> EnvSpec | None:
    """A spec that JSON can hold and `gym.make` can follow, with any map as text."""
    if (spec := facts.env.spec) is None:
        return None
    kwargs = {**spec.kwargs, **((facts.solvable and facts.solvable.arguments) or {})}
    kwargs.pop("render_mode", None)
    wrappers = spec.additional_wrappers if facts.altered else ()
    try:
        spec = EnvSpec.from_json(
            replace(spec, kwargs=kwargs, additional_wrappers=wrappers).to_json()
        )
        gym.make(spec).close()
    except (TypeError, ValueError) as error:
        message = f"the dataset will not be able to recover its env: {error}"
        warnings.warn(message, checks.QcadeWarning, stacklevel=4)
        return None
    return spec


def _minari() -> Any:
    try:
        import minari
    except ImportError:
        raise ValueError("this needs Minari: install qcade with its minari extra") from None
    return minari
