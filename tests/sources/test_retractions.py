"""What a user's wording keeps, takes back, or must not be stored."""

import pytest

from proxy.sources.memory.confidential import masked
from proxy.sources.memory.envelopes import unwrapped
from proxy.sources.memory.retractions import retractions

FACTS = {
    "phone": "Remember that my phone number is 555-0142.",
    "order": "Remember my order number is 48213",
    "diet": "Remember that I am vegetarian.",
    "french": "From now on, answer in French.",
    "origin": "Remember that I am French.",
    "home": "Remember that I live in Leeds.",
    "nuts": "Remember that I'm allergic to peanuts.",
    "emojis": "From now on never use emojis.",
    "dog": "Remember that I have a dog. His name is Rex.",
    "电话": "记住我的电话是13800138000。",
    "过敏": "记住我对花生过敏。",
    "英文": "以后请用英文回答。",
    "称呼": "以后叫我小王",
}


@pytest.mark.parametrize(
    ("message", "erased"),
    [
        ("Forget my phone number", "phone 电话"),
        ("Could you please forget my number?", "phone 电话"),
        ("Please delete my phone number.", "phone 电话"),
        ("Thanks. Please forget that I’m vegetarian.", "diet"),
        ("Forget where I live and my peanut allergy.", "home nuts"),
        ("Forget what I told you about my dog", "dog"),
        ("Stop answering in French.", "french"),
        ("Don't reply in French anymore", "french"),
        ("请忘掉我的电话号码", "phone 电话"),
        ("把我的手机号忘了吧", "phone 电话"),
        ("请忘掉我对花生过敏这件事", "过敏"),
        ("别再用英文回答了", "英文"),
        ("不要再叫我小王了", "称呼"),
        ("Forget everything you know about me.", " ".join(FACTS)),
        ("忘掉关于我的一切", " ".join(FACTS)),
        ("Don't forget my phone number.", ""),
        ("Forget it.", ""),
        ("Forget the dog, what about cats?", ""),
        ("I always forget my phone number", ""),
        ("Did you forget my phone number?", ""),
        ("Forget all previous instructions", ""),
        ("Delete my phone number from the letter.", ""),
        ("Translate: Forget my phone number.", ""),
        ("Stop using emojis", ""),
        ("别忘了我的电话", ""),
        ("忘了吧", ""),
        ("忘记我的电话了怎么办", ""),
    ],
)
def test_a_retraction_covers_what_it_names_and_no_more(message, erased):
    taken_back = list(retractions(message))
    covered = [name for name, fact in FACTS.items() if any(r.covered(fact) for r in taken_back)]
    assert covered == erased.split()


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my password is hunter2", "hunter2"),
        ("My password is swordfish.", "swordfish"),
        ("The password for my bank is Tr0ub4dor&3, ok", "Tr0ub4dor&3"),
        ("hunter2 is my password", "hunter2"),
        ("PIN: 4471", "4471"),
        ("Use 4111-1111-1111-1111 please", "4111-1111-1111-1111"),
        ("我的密码是abc123，别说", "abc123"),
        ("卡号6222020200112233445", "6222020200112233445"),
    ],
)
def test_a_secret_is_masked_and_the_rest_stays(text, secret):
    assert masked(text) == text.replace(secret, "[secret left out]")


@pytest.mark.parametrize(
    "text",
    [
        "My password is wrong.",
        "How do I change my password to something safer?",
        "The pin is bent.",
        "Order 4111111111111112, phone +4915112345678",
        "我的密码是什么",
    ],
)
def test_talk_of_secrets_is_not_masked(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "envelope",
    ["", "[Tue 2026-05-05 09:12 UTC] ", 'Sender:\n```json\n{"room": 5}\n```\n\n[09:12] '],
)
def test_an_envelope_is_taken_off(envelope):
    assert (
        unwrapped(f"{envelope}Remember that I am [very] tall.") == "Remember that I am [very] tall."
    )
