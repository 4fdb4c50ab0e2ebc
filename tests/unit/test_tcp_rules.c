// SPDX-License-Identifier: MIT
/* Each rule of device-memory TCP, firing and not firing. */
#include "net/readiness.h"
#include "tests/support/check.h"

static struct p2p_tcp_facts facts;

/* Eight queues, of which the last two are prepared. */
static int make_ready(void **state)
{
	facts = (struct p2p_tcp_facts){
		.nic = { .name = "eth1", .driver = "bnxt_en", .listed = true, .has_device = true },
		.kernel = { .release = "7.0.12", .major = 7 },
		.bind_family = 21,
		.privileged = true,
		.queue_count = 8,
		.header_split = P2P_YES,
		.steering = P2P_YES,
		.has_rss_table = true,
		.in_rss = { true, true, true, true, true, true },
		.has_rule = { [6] = true, [7] = true },
	};
	return 0;
}

static int judge_queues(const uint32_t *queues, size_t count)
{
	struct p2p_tcp_question question = { queues, count, P2PDMA_SEVERITY_ERROR, true };

	p2p_diagnosis_reset();
	return p2p_tcp_judge(&facts, &question, p2p_thread_diagnosis());
}

#define judge(...) \
	judge_queues((uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }) / 4)

static bool is_silent(void)
{
	return !judge(6, 7) && !p2p_thread_diagnosis()->count;
}

static void a_ready_nic_raises_nothing(void **state)
{
	assert_true(is_silent());
	assert_ok(judge_queues(NULL, 0));
	assert_false(p2p_tcp_would_harm(&facts, (uint32_t[]){ 6, 7, UINT32_MAX }, 3));
}

static void what_no_setting_can_mend_comes_alone(void **state)
{
	facts.privileged = false;
	facts.steering = P2P_UNKNOWN;
	assert_fails(judge(0), EOPNOTSUPP, "tcp-driver");
	assert_finding("tcp-driver", "cannot steer");
	assert_int_equal(p2p_thread_diagnosis()->count, 1);

	facts.header_split = P2P_UNKNOWN;
	facts.kernel.net_devmem = P2P_NO;
	assert_fails(judge(7), EOPNOTSUPP, "tcp-kernel");
	assert_finding("tcp-kernel", "was built without");
	assert_finding("tcp-driver", "cannot split headers from payload, or steer flows");
	facts.bind_family = 0;
	assert_fails(judge(7), EOPNOTSUPP, "tcp-kernel");
	assert_finding("tcp-kernel", "Linux 7.0.12 cannot bind");
}

static void every_missing_setting_has_its_command(void **state)
{
	facts.header_split = facts.steering = P2P_NO;
	facts.split_threshold = 256;
	assert_fails(judge(5), EAGAIN, "tcp-header-split");
	assert_finding("tcp-header-split", "`ethtool -G eth1 tcp-data-split on`");
	assert_finding("tcp-header-split", "`ethtool -G eth1 hds-thresh 0`");
	assert_finding("tcp-rss", "`ethtool -X eth1 equal 5`");
	assert_finding("tcp-steering", "`ethtool -K eth1 ntuple on`");
	assert_finding("tcp-steering", "dst-port PORT queue 5`");
	assert_true(p2p_tcp_would_harm(&facts, (uint32_t[]){ 7 }, 1));

	facts.privileged = false;
	strcpy(facts.nic.driver, "mlx5_core");
	assert_fails(judge(5), EPERM, "not-permitted");
	assert_finding("tcp-header-split", "`ethtool -K eth1 rx-gro-hw on`");
}

static void rss_is_kept_off_any_choice_of_queues(void **state)
{
	assert_fails(judge(2, 1), EAGAIN, "tcp-rss");
	assert_finding("tcp-rss", "`ethtool -X eth1 start 3 equal 5`");
	assert_true(p2p_tcp_would_harm(&facts, (uint32_t[]){ 7, 2 }, 2));
	assert_fails(judge(0, 7), EAGAIN, "tcp-rss");
	assert_finding("tcp-rss", "`ethtool -L eth1 combined 9`");
	assert_fails(judge(6, 8), ERANGE, "out-of-range");
	assert_fails(judge(UINT32_MAX), ERANGE, "out-of-range");

	facts.has_rss_table = facts.in_rss[0] = false;
	assert_ok(judge(7));
	assert_finding("tcp-rss", "does not show its RSS table");
	facts.queue_count = 1;
	assert_fails(judge(0), EAGAIN, "tcp-rss");
}

static void mlx5_is_warned_of_unless_known_to_be_safe(void **state)
{
	static const struct {
		struct p2p_kernel kernel;
		bool fixed;
	} kernels[] = {
		{ { "6.12.119-amd64", 6, 12 }, false },
		{ { "6.12.120+deb13", 6, 12 }, true },
		{ { "6.12.0-211.el10", 6, 12 }, false },
		{ { "6.17.130", 6, 17 }, false },
		{ { "7.3.0", 7, 3 }, false },
		{ { "7.4.0", 7, 4 }, true },
		{ { "8.0.0", 8, 0 }, true },
		{ { "" }, false },
	};

	strcpy(facts.nic.driver, "mlx5_core");
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		facts.kernel = kernels[i].kernel;
		assert_int_equal(is_silent(), kernels[i].fixed);
	}
	assert_finding("mlx5-gro-corruption", "may use relaxed ordering");
	assert_finding("mlx5-gro-corruption", "68c183619f24");
	assert_finding("mlx5-gro-corruption", "Distributions backport it");

	facts.relaxed_ordering = P2P_NO;
	assert_true(is_silent());
}

#define test(name) cmocka_unit_test_setup(name, make_ready)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(a_ready_nic_raises_nothing),
		test(what_no_setting_can_mend_comes_alone),
		test(every_missing_setting_has_its_command),
		test(rss_is_kept_off_any_choice_of_queues),
		test(mlx5_is_warned_of_unless_known_to_be_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
