"""The multi-view net. Views are centred on the pulse, so it slides over rows but not over phase."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.folds.views import SETTINGS, shapes

_ROWS, _ROW_LENGTH = shapes()["subints"]
_SUMMARY = 64
_TRUNK = 3 * _SUMMARY
_EMBEDDING = 64
# Each row of a view ends with its pulse's S/N, after and before the rows were evened out.
_STRENGTHS = 2
# Where the views' numbers hold the arcsinh of the S/N.
_SNR_NUMBER = -8
# One fold in a few thousand is of a kind that the net has never met, so it is never surer.
_SUREST = 8.0
# Most such folds are faint, so the limit for a pulsar is lower: at S/N 8, per e-fold, and at least.
_FAINT_LIMIT, _LIMIT_PER_LOG_SNR, _LOWEST_LIMIT = 3.5, 8.0, 1.5
_PER_LOG_SNR, _MOST_FOR_SNR = 1.6, 12.0


class PanelEncoder(nn.Module):
    """Reads single rows, then pairs, then quarters of the panel, and pools each stage."""

    def __init__(self) -> None:
        super().__init__()
        self.single = nn.Linear(_ROW_LENGTH, _SUMMARY)
        self.pair = nn.Linear(2 * _SUMMARY, _SUMMARY)
        self.quarter = nn.Linear(4 * _SUMMARY, _SUMMARY)
        self.summary = nn.Linear(5 * _SUMMARY, _SUMMARY)

    def forward(self, panel: Tensor) -> Tensor:
        rows = self.single(panel).relu_()
        pairs = self.pair(rows.reshape(-1, _ROWS // 2, 2 * _SUMMARY)).relu_()
        quarters = self.quarter(pairs.reshape(-1, _ROWS // 8, 4 * _SUMMARY)).relu_()
        pooled = [stage.mean(dim=1) for stage in (rows, pairs, quarters)]
        pooled += [stage.max(dim=1).values for stage in (pairs, quarters)]
        return self.summary(torch.cat(pooled, dim=1)).relu()


class Block(nn.Module):
    """A gated residual layer, which also reads both panels' rows in order of strength."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_TRUNK)
        self.gated = nn.Linear(_TRUNK + 2 * _STRENGTHS * _ROWS, 2 * _TRUNK)
        self.out = nn.Linear(_TRUNK, _TRUNK, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, state: Tensor, strengths: Tensor) -> Tensor:
        values, gates = self.gated(torch.cat([self.norm(state), strengths], dim=1)).chunk(2, dim=1)
        return state + self.out(values * nn.functional.silu(gates))


class MultiViewNet(nn.Module):
    """From the views to a decision, and to a novelty that exceeds 1 outside the training data."""

    centre: Tensor
    spread: Tensor
    familiar: Tensor
    whitening: Tensor

    def __init__(self, settings: Mapping[str, Any] = SETTINGS, blocks: int = 2) -> None:
        super().__init__()
        self.settings = settings
        (numbers,), (profile,) = shapes(settings)["numbers"], shapes(settings)["profile"]
        self.subints = PanelEncoder()
        self.subbands = PanelEncoder()
        self.profile = nn.Sequential(nn.Linear(profile, _SUMMARY), nn.ReLU())
        self.numbers = nn.Sequential(nn.Linear(numbers, 3 * _SUMMARY), nn.ReLU())
        self.trunk = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(6 * _SUMMARY, _TRUNK),
            nn.ReLU(),
            nn.Linear(_TRUNK, _EMBEDDING),
        )
        self.blocks = nn.ModuleList(Block() for _ in range(blocks))
        self.head = nn.Linear(_EMBEDDING, 1)
        self.register_buffer("centre", torch.zeros(numbers))
        self.register_buffer("spread", torch.ones(numbers))
        self.register_buffer("familiar", torch.zeros(_EMBEDDING))
        self.register_buffer("whitening", torch.zeros(_EMBEDDING, _EMBEDDING))

    def embed(self, subints: Tensor, subbands: Tensor, profile: Tensor, numbers: Tensor) -> Tensor:
        summaries = [
            self.subints(subints),
            self.subbands(subbands),
            self.profile(profile),
            self.numbers((numbers - self.centre) / self.spread),
        ]
        state = self.trunk[:2](torch.cat(summaries, dim=1))
        rows = torch.cat([subints[..., -_STRENGTHS:], subbands[..., -_STRENGTHS:]], dim=2)
        strengths = rows.sort(dim=1).values.flatten(1)
        for block in self.blocks:
            state = block(state, strengths)
        return self.trunk[2:](state)

    def decide(self, embedding: Tensor) -> Tensor:
        return self.head(embedding.relu())[:, 0]

    def forward(
        self, subints: Tensor, subbands: Tensor, profile: Tensor, numbers: Tensor
    ) -> tuple[Tensor, ...]:
        """The decision, the novelty and the log-odds, which nets without blocks never had."""
        embedding = self.embed(subints, subbands, profile, numbers)
        decision, novelty = self.decide(embedding), self._novelty(embedding)
        if not self.blocks:
            return decision, novelty
        log_snr = numbers[:, _SNR_NUMBER] - math.asinh(SIGNIFICANT_SNR)
        for_pulsar = (_FAINT_LIMIT + _LIMIT_PER_LOG_SNR * log_snr).clamp(_LOWEST_LIMIT, _SUREST)
        limit = torch.where(decision > 0, for_pulsar, _SUREST)
        sureness = torch.tanh(decision / limit)
        # Where the net is sure of a pulsar its decision says no more, so the S/N ranks them.
        for_snr = (_PER_LOG_SNR * log_snr).clamp(0.0, _MOST_FOR_SNR)
        return decision, novelty, limit * sureness + for_snr * sureness.relu().square()

    def learn_scales(self, numbers: Tensor) -> None:
        self.centre.copy_(numbers.mean(dim=0))
        self.spread.copy_(numbers.std(dim=0).clamp(min=0.05))

    def learn_familiar(self, embeddings: Tensor) -> None:
        """Novelty is the Mahalanobis distance from these, in units of its 99.5th percentile."""
        variances, axes = torch.linalg.eigh(embeddings.T.double().cov())
        self.familiar.copy_(embeddings.mean(dim=0))
        self.whitening.copy_(axes / (variances + 1e-4 * variances.max() + 1e-12).sqrt())
        self.whitening /= self._novelty(embeddings).quantile(0.995).sqrt()

    def _novelty(self, embedding: Tensor) -> Tensor:
        return ((embedding - self.familiar) @ self.whitening).square().sum(dim=1)
