import pytest

from tests.support.messages import assistant, user

pytestmark = pytest.mark.live

TOPICS = ["仓库的库存", "春季的订单", "客户的退款", "新店的装修", "员工的排班"]


@pytest.mark.parametrize("mode", ["normal", "budget"])
def test_a_long_chinese_conversation_gets_through_with_no_window_configured(
    llama, start_live_proxy, mode
):
    messages = []
    for n in range(120):
        topic = TOPICS[n % len(TOPICS)]
        messages += [
            user(f"第{n}个问题：请说明{topic}最近有什么变化，以及我们下周应该怎样安排。"),
            assistant(f"关于{topic}，这个月比上个月多了百分之{n}，建议先核对记录，再通知负责人。"),
        ]
    proxy = start_live_proxy()
    sizes = []
    for end in range(201, 217, 4):
        answer = proxy.sdk(mode=mode).chat.completions.create(
            model="smol", messages=messages[:end], max_tokens=8
        )
        sizes.append(answer.usage.prompt_tokens)
    assert llama.window / 3 < max(sizes) < llama.window
    assert proxy.log.count("failed") <= 2
