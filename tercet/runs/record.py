"""Keeps the folder of each trial up to date, from its start to its end."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tercet.errors import StorageError
from tercet.runs import board
from tercet.runs.names import BoardName
from tercet.runs.result import conclude, describe
from tercet.runs.scheduler import Watcher
from tercet.runs.trial import MAIN, Trial
from tercet.storage import events
from tercet.storage.config_file import write_config
from tercet.storage.failures import TRACEBACK, keep_traceback, message_of
from tercet.storage.folder import FORMAT, MODEL, RESULT, TIMELINE, write_json, writing
from tercet.storage.logbook import Logbook
from tercet.storage.model_files import save_model
from tercet.storage.result_scores import curve_ends
from tercet.storage.row_files import save_predictions, save_sample
from tercet.trainers.own.user_code import UserCodeError

LOG_SECONDS = 1.0
# Histograms of the weights are taken at epochs that grow by this factor.
HISTOGRAM_GROWTH = 1.5


class Record:
    """The folder of one trial."""

    def __init__(self, trial: Trial, folder: Path, name: BoardName, facts: dict[str, Any], started: float) -> None:
        """`facts` go into every version of the result."""
        self.trial, self.folder, self._facts, self._started = trial, folder, facts, started
        self._read_seconds = time.perf_counter() - started
        self._earlier_seconds = sum(trial.checkpoint.seconds.values())
        self._next_histogram, self._is_trial = 1.0, bool(name.subfolder)
        with writing(folder):
            folder.mkdir(exist_ok=True)
            (folder / TRACEBACK).unlink(missing_ok=True)  # that of an earlier attempt
        if trial.checkpoint.is_outdated:
            trial.checkpoint.save(folder)  # while the other files are still those that go with it
        config_text = write_config(trial.config, folder)
        self.write_result(describe(trial, "running"))
        opening = board.opening_events(name, trial.config, config_text, self.result["auto"])
        self._logbook = Logbook(folder, name.subfolder, opening, trial.saved_epochs)
        self.log()

    def log(self) -> None:
        if history := self.trial.history(self._logbook.n_epochs):
            self._logbook.add_epochs(history)

    def log_weights(self, last: bool = False) -> None:
        trial = self.trial
        if trial.main_progress and (last or trial.n_epochs >= self._next_histogram):
            self._next_histogram = trial.n_epochs * HISTOGRAM_GROWTH
            parts = trial.fits[MAIN].kind.shape.split(np.array([state.weights for state in trial.main_progress]))
            self._logbook.add_events(events.histograms(trial.n_epochs, parts))

    def pause(self) -> None:
        self.log()
        self.trial.checkpoint.save(self.folder)

    def end(self) -> None:
        trial = self.trial
        if not trial.failure or isinstance(trial.failure, UserCodeError):  # which leaves the last epoch whole
            self.pause()
        if trial.failure:
            self.fail(trial.failure)
        elif message := trial.divergence():
            self.write_result(describe(trial, "diverged") | {"error": message})
        elif MAIN not in trial.fits:
            self.write_result(describe(trial, "pruned"))
        else:
            self._finish()
        self._logbook.add_events(events.session_end(self.result["status"] == "finished"))

    def fail(self, error: Exception) -> None:
        self.trial.failure = keep_traceback(error, self.folder)
        self.write_result(describe(self.trial, "failed") | {"error": message_of(self.trial.failure)})

    def write_result(self, result: dict[str, Any]) -> None:
        seconds = {
            "read": self._read_seconds,
            "train": sum(self.trial.checkpoint.seconds.values()),
            "total": self._earlier_seconds + time.perf_counter() - self._started,
        }
        self.result = result | {"seconds": seconds} | self._facts
        write_json(self.folder / RESULT, self.result)

    def _finish(self) -> None:
        trial = self.trial
        try:
            outcome = conclude(trial, "pruned" if trial.stopped_by("pruned") else "finished")
        except Exception as error:
            self.fail(error)
            return
        save_model(outcome.predictor, self.folder / MODEL)
        target = outcome.predictor.scorer.target
        written = save_predictions(self.folder, trial.dataset, target, outcome.scores.outputs, outcome.out_of_fold)
        save_sample(self.folder, outcome.scores, trial.fits[MAIN].encoding, trial.dataset)
        if outcome.timeline:
            write_json(self.folder / TIMELINE, {"format": FORMAT} | outcome.timeline)
        self._logbook.end_curves(curve_ends(outcome.result))
        self._logbook.add_events(
            board.score_events(outcome.result, trial, self._is_trial)
            + board.precision_recall_events(outcome.result, trial.dataset, outcome.scores.outputs)
        )
        self.log_weights(last=True)
        self.write_result(outcome.result | {"predictions": written})


class Recorder(Watcher):
    def __init__(self, records: Sequence[Record]) -> None:
        self._records = {record.trial: record for record in records}
        self._next_log = 0.0 if len(records) == 1 else time.perf_counter() + LOG_SECONDS

    def stepped(self, trials: Sequence[Trial]) -> None:
        if len(self._records) == 1:
            self._records[trials[0]].log_weights()
        if time.perf_counter() >= self._next_log:
            for trial in trials:
                self._records[trial].log()
            self._next_log = time.perf_counter() + LOG_SECONDS

    def paused(self, trial: Trial) -> None:
        self._records[trial].pause()

    def ended(self, trial: Trial) -> None:
        self._records[trial].end()

    def abandon(self, cause: BaseException) -> None:
        """Marks the trials that were under way. If the disk is the cause, that may fail too."""
        for record in self._records.values():
            try:
                if record.result["status"] == "running" and isinstance(cause, Exception):
                    record.fail(cause)
                elif record.result["status"] == "running":
                    record.write_result(describe(record.trial, "interrupted"))
            except StorageError:
                return
