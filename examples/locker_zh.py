"""一个对 ctxmode 一无所知的程序，发送一段很长的对话。

试一试：ctxmode run --budget 100 -- python examples/locker_zh.py
"""

from openai import OpenAI

messages = []
for said in ["我的储物柜号码是 4471。", *(f"第 {n} 天：一切照旧。" for n in range(500))]:
    messages += [{"role": "user", "content": said}, {"role": "assistant", "content": "好的。"}]
messages.append({"role": "user", "content": "我的储物柜号码是多少？"})

answer = OpenAI(api_key="none").chat.completions.create(model="echo", messages=messages)
print(answer.choices[0].message.content)
