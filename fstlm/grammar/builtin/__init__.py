"""VoiceXML's built-in grammars: boolean, digits, number, currency, date, time and phone.

english     the words for numbers, months and answers
spoken      what can be said of each type, as a rule tree
keyed       the same for a telephone's keys
values      from the words of a match to the standard value, with no script
uris        `builtin:grammar/digits?length=4` as a rule tree
filling     such a grammar in the place of a slot list
"""
