"""Batches of speech as other people, rooms and microphones might have given it, made on the device."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from visemic.stages import bands, spectra
from visemic.training.torch_networks import DEVICE

STEP = bands.RATE_HZ // spectra.FRAME_RATE_HZ
PAUSE_FRAMES = 400
"""The corpus begins with this much silence, which a piece may be taken from."""
_WIDTH = round(bands.RATE_HZ * spectra.WINDOW_SECONDS)
_FFT = 512
_PIECES = 16
_FASTEST = 1.6
_STRETCHES = np.exp(np.linspace(np.log(0.8), np.log(1.5), 64))
_ENVELOPE_CEPSTRA = 28
_LEVEL = 1000.0
_LOG_STRETCHES = torch.tensor(np.log(_STRETCHES), dtype=torch.float32, device=DEVICE)
_FILTERS = torch.tensor(
    np.array([spectra.mel_filters(bands.RATE_HZ, bands.BANDS, s) for s in _STRETCHES]), device=DEVICE
)


@dataclass(frozen=True)
class Speech:
    """All the training sound, end to end and talker by talker."""

    sound: Tensor
    """(frames, STEP) with each clip's speech at about unit power."""
    states: Tensor
    """(frames,) each one's phoneme and state."""
    starts: Tensor
    """The frames at which a phoneme or a pause begins."""
    vowels: Tensor
    """(frames,) which lie in the middle of a vowel."""
    noise: Tensor
    """Samples of noises and of music, end to end."""


class Batch(NamedTuple):
    """The network's input, and which frame of the corpus each of its frames was made from."""

    features: Tensor
    sources: Tensor


def draw_batch(speech: Speech, count: int, frames: int, spliced_share: float) -> Batch:
    """Draw `count` stretches of `frames` frames."""
    sources = spliced(speech, count, round(_FASTEST * frames) + 4, spliced_share)
    sound = _recorded(speech.sound.index_select(0, sources.flatten()).view(count, -1).float(), speech)
    places = _paced(speech.vowels[sources], frames)
    power = _revoiced(power_spectra(sound, places))
    features = normalised(_stretched_bands(power), live=bool(torch.rand(()) < 0.25))
    return Batch(_masked(features), sources.gather(1, places.long()))


def spliced(speech: Speech, count: int, frames: int, share: float) -> Tensor:
    """(count, frames) places in the corpus. A `share` are joined from short pieces, so no text is learned."""
    shape, last = (count, _PIECES), len(speech.starts) - 1
    near = torch.randint(last, (count, 1), device=DEVICE) + _uniform(-200, 200, *shape).long()
    phonemes = torch.where(_chance(share, count), _uniform(3, 20, *shape), _uniform(20, 250, *shape)).long()
    firsts = speech.starts[near % last]
    lengths = speech.starts[(near % last + phonemes).clamp(max=last)] - firsts
    pauses = _chance(0.1, *shape) | _chance(0.06, count)
    firsts = torch.where(pauses, 0, firsts)
    lengths = torch.where(pauses, _uniform(1, 10, *shape).square().long(), lengths)
    ends = lengths.cumsum(dim=1)
    times = torch.arange(frames, device=DEVICE).repeat(count, 1) % ends[:, -1:]
    pieces = torch.searchsorted(ends, times, right=True)
    return (firsts + lengths - ends).gather(1, pieces) + times


def _recorded(sound: Tensor, speech: Speech) -> Tensor:
    """In a room, over a background, through a microphone and a line."""
    count, samples = sound.shape
    size = next_fast_len(samples + bands.RATE_HZ, real=True)
    room = torch.fft.rfft(_rooms(count, bands.RATE_HZ), size)
    colours = _curves(count, size // 2 + 1, 6, (-45, 5))
    hiss = torch.randn_like(room) * (colours * size**0.5 / colours.square().mean(dim=1, keepdim=True).sqrt())
    others = _stretches_of(speech.sound.flatten(), count, samples) * _gains(-35, -10, 0.15, count)
    others *= sound.square().mean(dim=1, keepdim=True) > 0.3  # a voice alone is never background
    noise = _stretches_of(speech.noise, count, samples) * _gains(-35, -3, 0.4, count)
    spectrum = torch.fft.rfft(sound + others + noise, size) * room + hiss * _gains(-60, -10, 0.8, count)
    hertz = torch.linspace(0, bands.RATE_HZ / 2, size // 2 + 1, device=DEVICE)
    telephone = _chance(0.15, count)
    top = torch.where(_chance(0.2, count), _uniform(3800, 7500, count, 1), 1e4)
    top = torch.where(telephone, _uniform(3200, 4000, count, 1), top)
    bottom = torch.where(telephone | _chance(0.15, count), _uniform(80, 400, count, 1), 1.0)
    line = torch.sigmoid((top - hertz) / 40) * torch.sigmoid(12 * (hertz / bottom - 1))
    sound = torch.fft.irfft(spectrum * line * _curves(count, len(hertz), 3.5, (-10, 10)))[:, :samples]
    limits = sound.abs().amax(dim=1, keepdim=True) * torch.where(
        _chance(0.12, count), _gains(-30, -4, 1, count), 1
    )
    return _LEVEL * sound.clamp(-limits, limits)


def _rooms(count: int, taps: int) -> Tensor:
    """Impulse responses: the direct sound, then a decaying tail."""
    seconds = torch.arange(taps, device=DEVICE) / bands.RATE_HZ
    tails = torch.randn(count, taps, device=DEVICE) * torch.exp(
        -7 * seconds / _uniform(0.3, 1.3, count, 1) ** 2
    )
    tails *= _gains(-18, 5, 0.35, count) / tails.norm(dim=1, keepdim=True)
    tails[:, 0] = 1
    return tails


def _paced(vowels: Tensor, frames: int) -> Tensor:
    """(count, frames) fractional places among the source's frames. Now and then a vowel is held."""
    count, length = vowels.shape
    lasting = torch.exp(_uniform(-0.35, 0.25, count, 1) + 0.12 * _wander(count, length, length // 20 + 2))
    chosen = (vowels * torch.rand_like(lasting))[:, : frames // 2].argmax(dim=1, keepdim=True)
    held = vowels & ((torch.arange(length, device=DEVICE) - chosen).abs() <= 1) & _chance(0.12, count)
    lasting = lasting.clamp(min=1 / _FASTEST) + held * _uniform(2, 10, count, 1) ** 2
    ends = lasting.cumsum(dim=1)
    times = torch.arange(frames, device=DEVICE).repeat(count, 1) + 0.5
    places = torch.searchsorted(ends, times)
    inside = 1 - (ends.gather(1, places) - times) / lasting.gather(1, places)
    return places + torch.where(held.gather(1, places), torch.rand_like(times), inside)


def power_spectra(sound: Tensor, places: Tensor) -> Tensor:
    """As `spectra.power_spectra`, of the windows that are centred on `places`, which count frames."""
    windows = functional.pad(sound, (_WIDTH // 2, _WIDTH // 2)).unfold(1, _WIDTH, 1)
    waves = windows[torch.arange(len(sound), device=DEVICE)[:, None], (places * STEP).long()]
    waves = waves - waves.mean(dim=2, keepdim=True)
    waves = waves - spectra.PRE_EMPHASIS * torch.cat([waves[..., :1], waves[..., :-1]], dim=2)
    taper = torch.hamming_window(_WIDTH, periodic=False, device=DEVICE)
    spectrum = torch.fft.rfft(waves * taper, _FFT)
    return spectrum.real.square() + spectrum.imag.square()


def _revoiced(power: Tensor) -> Tensor:
    """Keep the formants, but give some rows another pitch and some a whisper."""
    count = max(len(power) // 4, 1)
    logs, bins = torch.log(power[:count] + 1e-9), torch.arange(power.shape[2], device=DEVICE)
    quefrencies = torch.arange(_FFT, device=DEVICE)
    lifter = (1 - (torch.minimum(quefrencies, _FFT - quefrencies) / _ENVELOPE_CEPSTRA) ** 4).clamp(min=0)
    envelope = torch.fft.rfft(torch.fft.irfft(logs) * lifter).real
    harmonics = (bins / torch.exp(_uniform(-0.3, 0.7, count, 1))).round().long() % len(bins)
    pitched = (logs - envelope).gather(2, harmonics[:, None].expand_as(logs))
    breath = torch.empty_like(logs).exponential_()
    whispered = torch.log(breath + breath.roll(1, 2)) - _uniform(0, 6, count, 1, 1) * torch.exp(-bins / 20)
    fine = torch.where(_chance(0.25, count)[:, None], whispered, pitched)
    return torch.cat([torch.exp(envelope + fine), power[count:]])


def _stretched_bands(power: Tensor) -> Tensor:
    """Move the pitch and the formants together, as from a shorter or a longer throat."""
    count = len(power)
    stretches = torch.where(
        _chance(0.15, count), _uniform(0.1, 0.4, count, 1), 0.08 * torch.randn(count, 1, device=DEVICE)
    )
    places = torch.searchsorted(_LOG_STRETCHES, stretches[:, 0]).clamp(max=len(_STRETCHES) - 1)
    powers = power @ _FILTERS[places]
    return powers * _curves(count, bands.BANDS, 1.5, (0, 0))[:, None].square()


def normalised(powers: Tensor, *, live: bool) -> Tensor:
    """As `bands.features`, for (count, frames, BANDS) powers."""
    before, after = spectra.mean_context(live)
    energies = powers.sum(dim=2, keepdim=True) + spectra.TINY
    weights = energies**spectra.LOUDNESS_POWER * (energies.log() > spectra.DIGITAL_SILENCE)
    frames = torch.arange(powers.shape[1], device=DEVICE)
    window = ((frames - frames[:, None] >= -before) & (frames - frames[:, None] <= after)).float()
    values = torch.cat([torch.log(powers / energies + bands.FLOOR), energies.log()], dim=2)
    means = window @ (weights * values) / (window @ weights).clamp(min=1e-9)
    levelled = torch.log(powers * torch.exp(-means[..., -1:]) + bands.FLOOR)
    return torch.stack([levelled - bands.CENTRE, levelled - means[..., :-1]], dim=3) / bands.SPREAD


def _masked(features: Tensor) -> Tensor:
    """Hide some bands and some moments (SpecAugment)."""
    count, frames = features.shape[:2]

    def shown(length: int, masks: int, widest: float) -> Tensor:
        distances = (torch.arange(length, device=DEVICE) - _uniform(0, length, count, masks, 1)).abs()
        return (distances >= _uniform(-0.3 * widest, widest, count, masks, 1) / 2).all(dim=1)

    return (
        features
        * (shown(frames, frames // 80, 10)[:, :, None] & shown(bands.BANDS, 2, 12)[:, None])[..., None]
    )


def _stretches_of(samples: Tensor, count: int, length: int) -> Tensor:
    firsts = torch.randint(len(samples) - length, (count,), device=DEVICE)
    return samples.unfold(0, length, 1).index_select(0, firsts).float()


def _curves(count: int, bins: int, deviation_db: float, tilts_db: tuple[float, float]) -> Tensor:
    """A smooth random gain for each frequency."""
    tilts = _uniform(*tilts_db, count, 1) * torch.linspace(0, 1, bins, device=DEVICE).sqrt()
    return 10 ** ((deviation_db * _wander(count, bins, 9) + tilts) / 20)


def _wander(count: int, length: int, knots: int) -> Tensor:
    values = torch.randn(count, 1, knots, device=DEVICE)
    return functional.interpolate(values, length, mode="linear", align_corners=True)[:, 0]


def _gains(least_db: float, most_db: float, share: float, count: int) -> Tensor:
    """(count, 1) gains for a `share` of the rows, and 0 for the rest."""
    return 10 ** (_uniform(least_db, most_db, count, 1) / 20) * _chance(share, count)


def _chance(share: float, count: int, columns: int = 1) -> Tensor:
    return torch.rand(count, columns, device=DEVICE) < share


def _uniform(least: float, most: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).uniform_(least, most)
