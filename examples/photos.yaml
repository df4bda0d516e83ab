# Sorts photographs into the classes that their folders name, such as photos.zip's dress/1.jpg and
# hat/2.jpg. A folder does as well as a zip.
name: photos
task: classification
model: {type: pretrained, name: microsoft/resnet-50}
data: {train: photos.zip, image_size: 160, augment: [crop, flip]}
freeze: {embeddings: true, layers: 7}
optimizer: {type: adamw}
schedule: {type: cosine, learning_rate: 5e-4, warmup: {ratio: 0.05}}
groups: [{match: head/, learning_rate_scale: 10}]
train: {epochs: 4, batch_size: 32, label_smoothing: 0.1}
