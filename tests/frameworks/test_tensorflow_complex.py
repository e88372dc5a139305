"""Complex numbers and Fourier transforms against TensorFlow."""

import pytest
import tensorflow as tf

import ranvier
from tensorflow_support import check, normal

X = normal(3, 4, 6)

CASES = {
    "arithmetic": lambda z: (z * z[0] + 2j, z / (z[1] - 1), tf.exp(-z), tf.math.conj(z), tf.square(z)),
    "movement": lambda z: (
        tf.transpose(z)[::-1, None, 1],
        tf.concat([z, tf.zeros_like(z)], -1),
        tf.pad(tf.reshape(z, [tf.shape(z)[0], -1]), [[1, 0], [0, 2]]),
        tf.reduce_mean(z, -1),
        *tf.split(z, 2, -1),
    ),
    "casts": lambda z: (tf.cast(tf.math.angle(z), tf.complex64), tf.cast(z, tf.complex128), tf.cast(z, tf.float32)),
    "transforms": lambda z: (tf.signal.fft(z), tf.signal.ifft2d(z), tf.signal.fft3d(z)),
    "real_transforms": lambda z: (
        tf.signal.rfft(tf.abs(z), [9]),
        tf.signal.rfft2d(tf.abs(z), [3, 4]),
        tf.signal.irfft(z),
        tf.signal.irfft(z, [7]),
        tf.signal.irfft2d(tf.signal.rfft2d(tf.abs(z))),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operation(name):
    def function(x):
        return [(tf.math.real(y), tf.math.imag(y)) for y in CASES[name](tf.complex(x, x[::-1] * 0.5))]

    check(function, [X])


def test_a_mask_on_a_spectrogram():
    def function(x):
        spectrum = tf.signal.stft(x, 32, 16, pad_end=True)
        masked = spectrum * tf.cast(tf.sigmoid(tf.abs(spectrum)), tf.complex64)
        return tf.signal.inverse_stft(masked, 32, 16), tf.signal.mfccs_from_log_mel_spectrograms(tf.abs(masked))

    check(function, [normal(2, 100)], [normal(1, 131)])


def test_what_is_not_supported_is_named():
    with pytest.raises(ranvier.Error, match=r"\(Sqrt\): it is not supported on complex numbers"):
        check(lambda x: tf.abs(tf.sqrt(tf.complex(x, x))), [X])
    with pytest.raises(ranvier.Error, match="neither an input nor an output: tensors of complex64"):
        check(tf.signal.rfft, [X])
