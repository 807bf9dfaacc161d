"""A program that knows nothing of ctxmode, and sends a chat of 9,000 tokens.

Try it with: ctxmode run --budget 100 -- python examples/locker.py
"""

from openai import OpenAI

messages = []
for said in ["My locker code is 4471.", *(f"Day {n}: nothing new." for n in range(500))]:
    messages += [{"role": "user", "content": said}, {"role": "assistant", "content": "Noted."}]
messages.append({"role": "user", "content": "What is my locker code?"})

answer = OpenAI(api_key="none").chat.completions.create(model="echo", messages=messages)
print(answer.choices[0].message.content)
