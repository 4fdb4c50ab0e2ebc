// SPDX-License-Identifier: MIT
/* The V4L2 example, capturing vivid's colour bars as they move across the picture. */
#include <fcntl.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>

#include "tests/support/tool.h"

#define VIDEO  "/dev/video0"
#define FRAMES 12 /* three times round the ring */
#define SLOTS  4
#define BARS   8

static struct v4l2_pix_format format;

static void choose(int video, const char *control_name, const char *item_name)
{
	struct v4l2_queryctrl control = { 0 };
	struct v4l2_querymenu item = { 0 };

	do {
		control.id |= V4L2_CTRL_FLAG_NEXT_CTRL;
		require(!ioctl(video, VIDIOC_QUERYCTRL, &control));
	} while (strcmp((char *)control.name, control_name) != 0);

	for (item.id = control.id;; item.index++) {
		require(!ioctl(video, VIDIOC_QUERYMENU, &item));
		if (!strcmp((char *)item.name, item_name))
			break;
	}
	require(!ioctl(video, VIDIOC_S_CTRL,
		       &(struct v4l2_control){ control.id, (int)item.index }));
}

static int set_up_vivid(void **state)
{
	struct v4l2_format wanted = { .type = V4L2_BUF_TYPE_VIDEO_CAPTURE };
	int video = open(VIDEO, O_RDWR);

	choose(video, "Test Pattern", "100% Colorbar");
	choose(video, "OSD Text Mode", "None");
	choose(video, "Horizontal Movement", "Move Right");
	require(!ioctl(video, VIDIOC_G_FMT, &wanted));
	wanted.fmt.pix.pixelformat = V4L2_PIX_FMT_RGB24;
	wanted.fmt.pix.width = 320;
	wanted.fmt.pix.height = 180;
	wanted.fmt.pix.bytesperline = 0;
	require(!ioctl(video, VIDIOC_S_FMT, &wanted));
	format = wanted.fmt.pix;
	return close(video);
}

/* Which bar the pixel at @x belongs to, counting from the white one. */
static unsigned int bar_at(const uint8_t *row, uint32_t x)
{
	static const uint8_t colours[BARS][3] = {
		{ 255, 255, 255 }, { 255, 255, 0 }, { 0, 255, 255 }, { 0, 255, 0 },
		{ 255, 0, 255 },   { 255, 0, 0 },   { 0, 0, 255 },   { 0, 0, 0 },
	};
	unsigned int bar = 0;

	while (bar < BARS && memcmp(row + 3 * (x % format.width), colours[bar], 3) != 0)
		bar++;
	return bar;
}

/* Checks every pixel. Returns where the white bar begins. */
static uint32_t check_frame(const uint8_t *frame)
{
	uint32_t start = 0;

	while (bar_at(frame, start) != 0 || bar_at(frame, start + format.width - 1) == 0)
		require(++start < format.width);
	for (uint32_t x = 0; x < format.width; x++)
		assert_int_equal(bar_at(frame, start + x), x * BARS / format.width);
	for (uint32_t y = 1; y < format.height; y++)
		assert_true(!memcmp(frame + y * format.bytesperline, frame, 3 * format.width));
	return start;
}

static void capture_and_check(const char *device)
{
	uint8_t *frame = test_malloc(format.sizeimage);
	uint32_t starts[FRAMES], fresh = 0;
	FILE *file;

	assert_status(run_tool("/run/build/examples/v4l2_capture " VIDEO " %s %d >/tmp/frames",
			       device, FRAMES),
		      0);
	file = fopen("/tmp/frames", "re");
	require(file);
	for (int i = 0; i < FRAMES; i++) {
		assert_int_equal(fread(frame, format.sizeimage, 1, file), 1);
		starts[i] = check_frame(frame);
		fresh += i >= SLOTS && starts[i] != starts[i - SLOTS];
	}
	assert_int_equal(fgetc(file), EOF);
	fclose(file);
	test_free(frame);

	/* A slot that was not refilled shows the same picture; a long stall rarely does. */
	assert_in_range(fresh, FRAMES - SLOTS - 2, FRAMES - SLOTS);
}

static void frames_arrive_in_udmabufs(void **state)
{
	capture_and_check("udmabuf");
}

static void frames_arrive_in_a_heap(void **state)
{
	capture_and_check("heap:system");
}

static void memory_that_is_no_dmabuf_is_refused(void **state)
{
	const struct tool_run *run = run_tool("/run/build/examples/v4l2_capture " VIDEO " memfd 1");

	assert_status(run, 1);
	assert_contains(run->err, "export-unsupported");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_arrive_in_udmabufs),
		cmocka_unit_test(frames_arrive_in_a_heap),
		cmocka_unit_test(memory_that_is_no_dmabuf_is_refused),
	};

	return cmocka_run_group_tests(tests, set_up_vivid, NULL);
}
