# Teaches a small chat model to take orders for coffee. chats.jsonl has a row such as
# {"messages": [{"role": "user", "content": "..."}, {"role": "assistant", "content": "..."}]}
name: coffee
task: language_modeling
model:
  type: pretrained
  name: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: {rank: 8, alpha: 16}
data: {train: chats.jsonl}
optimizer: {type: adamw, weight_decay: 0}
schedule: {learning_rate: 1e-3}
clip: {global_norm: 1}
train: {epochs: 1, batch_size: 8}
evaluation: {every_steps: 20, prompts: ["One latte, please", "Do you have oat milk?"]}
