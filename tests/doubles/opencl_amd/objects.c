// SPDX-License-Identifier: MIT
#include "tests/doubles/opencl_amd/objects.h"

#include <stdlib.h>
#include <string.h>

struct runtime runtime = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
cl_icd_dispatch dispatch;

int lock_runtime(void)
{
	return pthread_mutex_lock(&runtime.lock);
}

void unlock_runtime(const int *guard)
{
	pthread_mutex_unlock(&runtime.lock);
}

bool call_fails(const char *name)
{
	if (!runtime.calls_until_failure || --runtime.calls_until_failure)
		return false;
	runtime.failed_call = name;
	return true;
}

void *created(void *object, cl_int status, cl_int *error)
{
	if (error)
		*error = status;
	return object;
}

void *object_new(size_t size, enum kind kind, cl_context context, void (*destroy)(void *object))
{
	struct object *object = calloc(1, size);

	if (!object)
		abort();
	*object = (struct object){ &dispatch, kind, 1, context, destroy };
	retain(context);
	runtime.counts.objects++;
	return object;
}

bool is(const void *object, enum kind kind)
{
	return object && ((const struct object *)object)->kind == kind;
}

void retain(void *object)
{
	if (object)
		((struct object *)object)->references++;
}

void release(void *object)
{
	struct object *header = object;

	if (!header || --header->references)
		return;
	if (header->destroy)
		header->destroy(object);
	release(header->context);
	runtime.counts.objects--;
	free(object);
}

cl_int retain_call(void *object, enum kind kind, cl_int invalid)
{
	ENTER("clRetain");
	if (!is(object, kind))
		return invalid;
	retain(object);
	return CL_SUCCESS;
}

cl_int release_call(void *object, enum kind kind, cl_int invalid)
{
	LOCKED;
	if (!is(object, kind))
		return invalid;
	release(object);
	return CL_SUCCESS;
}

cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *out_size)
{
	if (out && room < size)
		return CL_INVALID_VALUE;
	if (out)
		memcpy(out, value, size);
	if (out_size)
		*out_size = size;
	return CL_SUCCESS;
}
