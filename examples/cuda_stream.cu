// SPDX-License-Identifier: MIT
/*
 * A CUDA program hands over its own pointer and stream: what its kernel draws goes into a card's
 * memory, in the stream's order. The card is the soft peer.
 *
 *	nvcc cuda_stream.cu $(pkg-config --cflags --libs p2pdma)
 */
#include <stdlib.h>
#include <unistd.h>

#include <p2pdma/cuda.h>
#include <p2pdma/soft.h>

#define PIXELS 1000
#define SIZE   (PIXELS * sizeof(uint32_t))

static void check(int result)
{
	if (result < 0) {
		p2pdma_diagnosis_print(p2pdma_last_diagnosis(), stderr);
		exit(1);
	}
}

static __global__ void draw(uint32_t *pixels)
{
	pixels[threadIdx.x] = threadIdx.x * threadIdx.x;
}

int main(void)
{
	struct p2pdma_import_options range = { .struct_size = sizeof(range), .size = SIZE };
	struct p2pdma_buffer *image, *remote;
	struct p2pdma_context *context;
	struct p2pdma_device *gpu;
	struct p2pdma_queue *queue;
	struct p2pdma_peer *card;
	struct p2pdma_bar *bar;
	uint32_t *pixels, received[PIXELS], wrong = 0;
	cudaStream_t stream;
	uint64_t offset;
	int fd;

	if (cudaMalloc(&pixels, SIZE) || cudaStreamCreate(&stream)) {
		fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(cudaGetLastError()));
		return 1;
	}
	check(p2pdma_context_open(NULL, &context));
	check(p2pdma_cuda_adopt_context(context, NULL, &gpu));
	check(p2pdma_cuda_wrap(gpu, pixels, SIZE, &image));
	check(p2pdma_cuda_adopt_stream(gpu, stream, &queue));

	check(p2pdma_peer_open(context, "soft", NULL, &card));
	check(p2pdma_bar_open(card, P2PDMA_SOFT_MEMORY_BAR, 0, &bar));
	check(p2pdma_bar_import(bar, gpu, &range, &remote));

	draw<<<1, PIXELS, 0, stream>>>(pixels);
	check(p2pdma_queue_copy(queue, remote, 0, image, 0, SIZE));
	check(p2pdma_queue_finish(queue, P2PDMA_FOREVER));

	check(p2pdma_bar_read(bar, 0, received, SIZE));
	for (uint32_t i = 0; i < PIXELS; i++)
		wrong += received[i] != i * i;
	printf("the soft peer has %d pixels, %u wrong\n", PIXELS, wrong);

	/* For a driver that takes dma-bufs, such as a NIC's. */
	check(p2pdma_buffer_export(image, &fd, &offset));
	printf("they are also at offset %lu of dma-buf %d\n", offset, fd);
	close(fd);

	p2pdma_queue_close(queue);
	p2pdma_buffer_close(remote);
	p2pdma_buffer_close(image);
	p2pdma_bar_close(bar);
	p2pdma_peer_close(card);
	p2pdma_device_close(gpu);
	p2pdma_context_close(context);
	cudaStreamDestroy(stream);
	cudaFree(pixels);
	return wrong != 0;
}
