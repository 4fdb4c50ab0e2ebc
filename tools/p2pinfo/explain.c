// SPDX-License-Identifier: MIT
/* p2pinfo explain: a finding's code, a vendor's error, or an errno. */
#include <ctype.h>
#include <string.h>

#include "tools/p2pinfo/p2pinfo.h"
#include "tools/p2pinfo/topics.h"

#define INDENT	    11
#define LIST_INDENT 28

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '-';
}

static bool has_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = text; length && (at = strcasestr(at, word)); at++)
		if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[length]))
			return true;
	return false;
}

static json_t *json_entry(const struct p2p_code_entry *entry)
{
	return json_pack("{ss ss ss ss}", "code", entry->name, "symptom", entry->symptom, "cause",
			 entry->cause, "fix", entry->fix);
}

static void print_entry(const struct p2p_code_entry *entry)
{
	printf("%s%s%s\n", colour(BOLD), entry->name, colour(PLAIN));
	print_item(INDENT, "symptom", "%s", entry->symptom);
	print_item(INDENT, "cause", "%s", entry->cause);
	print_item(INDENT, "fix", "%s", entry->fix);
}

static void print_topic(const struct topic *topic)
{
	printf("%s%.*s%s\n", colour(BOLD), (int)strcspn(topic->names, " "), topic->names,
	       colour(PLAIN));
	for (const char *line = topic->text; *line; line += *line == '\n') {
		int length = (int)strcspn(line, "\n");

		if (!strncmp(line, "- ", 2))
			print_item(4, "-", "%.*s", length - 2, line + 2);
		else if (length)
			print_item(2, "", "%.*s", length, line);
		else
			putchar('\n');
		line += length;
	}
	putchar('\n');
}

static void print_index(void)
{
	printf("\n%sOther topics%s\n", colour(BOLD), colour(PLAIN));
	for (const struct topic *topic = topics; topic->names; topic++)
		print_item(2, "", "%s", topic->names);
}

static bool is_asked_for(const struct p2p_code_entry *entry, const char *word,
			 const struct topic *topic)
{
	if (!word)
		return true;
	if (topic->names)
		return has_word(topic->codes, entry->name);
	/* An errno or a vendor's error that has no topic of its own. */
	return !strcasecmp(entry->name, word) ||
	       (isupper((unsigned char)*word) && (*word == 'E' || strchr(word, '_')) &&
		strstr(entry->symptom, word) && has_word(entry->symptom, word));
}

int command_explain(struct inquiry *inquiry)
{
	const char *word = inquiry->request.operands[0];
	const struct p2p_code_entry *entries[P2P_CODE_COUNT];
	const struct topic *topic = topics;
	json_t *codes = json_array();
	size_t count = 0;

	json_object_set_new(inquiry->report, "codes", codes);
	while (topic->names && !(word && has_word(topic->names, word)))
		topic++;
	for (size_t i = 0; i < P2P_CODE_COUNT; i++) {
		if (is_asked_for(&p2p_catalogue[i], word, topic)) {
			entries[count++] = &p2p_catalogue[i];
			json_array_append_new(codes, json_entry(&p2p_catalogue[i]));
		}
	}
	if (!count && !topic->names)
		return complain("nothing is known of '%s'; `p2pinfo explain` lists all that is",
				word);
	json_object_set_new(inquiry->report, "text", json_text(topic->text));
	if (inquiry->request.json)
		return EXIT_CLEAN;

	if (topic->names)
		print_topic(topic);
	if (count > 1)
		printf("%s%s%s\n", colour(BOLD), word ? "Findings behind it" : "Findings",
		       colour(PLAIN));
	for (size_t i = 0; i < count; i++) {
		if (count == 1)
			print_entry(entries[i]);
		else
			print_item(LIST_INDENT, entries[i]->name, "%s",
				   word ? entries[i]->cause : entries[i]->symptom);
	}
	if (!word)
		print_index();
	return EXIT_CLEAN;
}
