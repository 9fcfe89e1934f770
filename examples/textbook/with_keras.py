"""Linear regression with Keras's `Dense` and a gradient tape.

It prints the losses of `tercet train experiment=textbook backend=tensorflow`.
"""

from importlib.resources import files

import keras
import numpy as np
import tensorflow as tf

RATE, EPOCHS = 0.01, 200

table = np.loadtxt(files("tercet") / "data_modules/tables/line.csv", delimiter=",", skiprows=1)
x, y = tf.constant(table[:, :1]), tf.constant(table[:, 1:])  # both (rows, 1)

model = keras.layers.Dense(1, kernel_initializer="zeros", dtype="float64")

losses = []
for _ in range(EPOCHS):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    losses.append(float(loss))

    # `keras.optimizers.SGD` takes the same step, but rounds the rate to float32.
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign_sub(RATE * gradient)

for epoch in range(0, EPOCHS, 20):
    print(f"epoch {epoch + 1:3}  loss {losses[epoch]:.6f}")
print(f"y = {float(model.kernel[0, 0]):.4f} x + {float(model.bias[0]):.4f}")
