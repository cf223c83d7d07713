# The SSD paper's schedule for VOC07+12. It takes weeks on a CPU.
#   shelfsight run VOCdevkit --config docs/ssd300-voc.yaml
model: ssd_vgg_300
batch_size: 32
steps: 120000
optimizer: momentum
learning_rate: 0.001
weight_decay: 0.0005
schedule: steps
drop_steps: [80000, 100000]
warmup_steps: 0
checkpoint_seconds: 600
