// SPDX-License-Identifier: MIT
#include "core/transfer_plan.h"

#define ROUNDS	 7
#define MIN_SIZE 64
/* Enough for the width to matter, and still within what the window is used for. */
#define WIDTH_READ_SIZE	 (4 * KIB)
#define WIDTH_WRITE_SIZE (64 * KIB)
/* An engine's time jumps where its driver changes method, so a single win proves little. */
#define WINS_NEEDED 2

/*
 * How many nanoseconds @second saves over @first. They take turns, and each counts with its best
 * round, so that neither a cold start nor a busy moment decides.
 */
static int race(const struct p2p_stopwatch *stopwatch, const struct p2p_trial *first,
		const struct p2p_trial *second, double *saving)
{
	uint64_t best[2] = { UINT64_MAX, UINT64_MAX };

	for (unsigned int turn = 0; turn < 2 * ROUNDS; turn++) {
		uint64_t ns;
		int ret = stopwatch->time(stopwatch, turn % 2 ? second : first, &ns);

		if (ret)
			return ret;
		best[turn % 2] = p2p_min(best[turn % 2], ns);
	}
	*saving = (double)best[0] - (double)best[1];
	return 0;
}

static int find_variant(const struct p2p_stopwatch *stopwatch, bool writing,
			const struct p2p_mmio_variant **variant)
{
	struct p2p_trial leader = {
		.size = writing ? WIDTH_WRITE_SIZE : WIDTH_READ_SIZE,
		.writing = writing,
	};

	for (size_t i = 0; stopwatch->variants[i]; i++) {
		struct p2p_trial rival = leader;
		double saving = 0;

		rival.variant = stopwatch->variants[i];
		if (!rival.variant->is_supported() || (!writing && !rival.variant->load))
			continue;
		if (leader.variant) {
			int ret = race(stopwatch, &leader, &rival, &saving);

			if (ret)
				return ret;
		}
		if (!leader.variant || saving > 0)
			leader = rival;
	}
	*variant = leader.variant;
	return 0;
}

/* Where the line through the engine's savings at @size / 2 and at @size passes zero. */
static uint64_t break_even(size_t size, double saving_at_half, double saving)
{
	double crossing;

	if (saving <= saving_at_half)
		return P2P_NEVER;
	crossing = (double)size / 2 * (1 - saving_at_half / (saving - saving_at_half));
	return crossing < (double)P2P_NEVER ? (uint64_t)crossing : P2P_NEVER;
}

static int find_crossover(const struct p2p_stopwatch *stopwatch, struct p2p_trial window,
			  uint64_t *crossover)
{
	unsigned int wins = 0;
	double previous = 0;

	for (window.size = MIN_SIZE; window.size <= P2P_TRIAL_MAX_SIZE && wins < WINS_NEEDED;
	     window.size *= 2) {
		struct p2p_trial engine = window;
		double saving;
		int ret;

		engine.variant = NULL;
		ret = race(stopwatch, &window, &engine, &saving);
		if (ret)
			return ret;
		/* While the window leads, this is a forecast, which stands if the trials run out.
		 */
		if (!wins || saving <= 0)
			*crossover = window.size == MIN_SIZE ?
					     0 :
					     break_even(window.size, previous, saving);
		wins = saving > 0 ? wins + 1 : 0;
		previous = saving;
	}
	return 0;
}

static int make_rule(const struct p2p_stopwatch *stopwatch, bool writing,
		     struct p2p_transfer_rule *rule)
{
	struct p2p_trial window = { .writing = writing };
	int ret = find_variant(stopwatch, writing, &window.variant);

	*rule = (struct p2p_transfer_rule){ window.variant, P2P_NEVER, P2P_NEVER };
	if (ret || !stopwatch->has_engine)
		return ret;

	ret = find_crossover(stopwatch, window, &rule->engine_from_pageable);
	rule->engine_from_pinned = rule->engine_from_pageable;
	if (ret || !stopwatch->has_pinned)
		return ret;

	window.pinned = true;
	return find_crossover(stopwatch, window, &rule->engine_from_pinned);
}

int p2p_transfer_plan_make(const struct p2p_stopwatch *stopwatch, struct p2p_transfer_plan *plan)
{
	struct p2p_transfer_plan made;
	int ret = make_rule(stopwatch, true, &made.write);

	if (!ret)
		ret = make_rule(stopwatch, false, &made.read);
	if (!ret)
		*plan = made;
	return ret;
}

/* Writes stream through a window, but each read waits for the bus. */
struct p2p_transfer_rule p2p_transfer_rule_guess(bool writing)
{
	uint64_t crossover = writing ? 128 * KIB : 4 * KIB;

	return (struct p2p_transfer_rule){ p2p_mmio_default(), crossover, crossover };
}
