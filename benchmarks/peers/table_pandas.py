"""A script for the benchmark's CSV file: `first-step FILE`, or `score FILE OUTPUT`."""

import sys

import keras
import pandas as pd

mode, table = sys.argv[1], pd.read_csv(sys.argv[2], engine="pyarrow")
numbers = table.filter(regex="^x").astype("float32")
x = ((numbers - numbers.mean()) / numbers.std()).to_numpy()
dense = keras.layers.Dense
layers = [dense(128, "relu"), dense(128, "relu"), dense(2, "softmax")]
model = keras.Sequential([keras.Input(x.shape[1:]), *layers])
if mode == "first-step":
    model.compile("adamw", "sparse_categorical_crossentropy")
    model.fit(x[:32], table["label"].factorize()[0][:32], verbose=0)
else:
    probabilities = model.predict(x, batch_size=8192, verbose=0)
    answers = pd.DataFrame(probabilities, columns=["a", "b"])
    answers.insert(0, "label", answers.columns[probabilities.argmax(1)])
    answers.to_csv(sys.argv[3], index=False)
print("done", flush=True)
