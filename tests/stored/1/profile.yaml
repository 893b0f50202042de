version: 1
agent: {radius: 0.4, jump: 0.5}
reward: {human: 0.5, engine: 0.5}
