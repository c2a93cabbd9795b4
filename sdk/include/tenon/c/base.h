/* The C ABI's vocabulary: versions, errors, dtypes, devices and boxed values. */
#ifndef TENON_C_BASE_H
#define TENON_C_BASE_H

#include <stddef.h>
#include <stdint.h>

/** Rises when the ABI gains something. A library runs code built for its own or a lower one. */
#define TENON_ABI_VERSION 2

/** The most axes that a tensor can have. */
#define TENON_MAX_RANK 32

#ifdef __cplusplus
#define TENON_API extern "C" __attribute__((visibility("default")))
#else
#define TENON_API extern __attribute__((visibility("default")))
#endif

typedef struct TenonError TenonError;
typedef struct TenonRuntime TenonRuntime;
typedef struct TenonTensor TenonTensor;

/** The TENON_ABI_VERSION of the loaded library. */
TENON_API uint32_t tenon_abi_version(void);

/** The release of the loaded library, such as "1.2.0". The text is static. */
TENON_API const char* tenon_version(void);

/** Frees text that a function wrote to a `char** result`. */
TENON_API void tenon_text_free(char* text);

/* Errors */

typedef int32_t TenonErrorCode;
enum {
  TENON_ERROR_INVALID_ARGUMENT = 1,
  TENON_ERROR_SHAPE = 2,
  TENON_ERROR_DTYPE = 3,
  TENON_ERROR_OUT_OF_RANGE = 4,
  TENON_ERROR_NOT_FOUND = 5,   /**< No op has that name, or a file has no such tensor. */
  TENON_ERROR_UNSUPPORTED = 6, /**< The request is valid, but nothing loaded can carry it out. */
  TENON_ERROR_UNAVAILABLE = 7, /**< A device, driver or library is absent. */
  TENON_ERROR_OUT_OF_MEMORY = 8,
  TENON_ERROR_CONFIG = 9,
  TENON_ERROR_PLUGIN = 10,
  TENON_ERROR_IO = 11,
  TENON_ERROR_FORMAT = 12, /**< A file's content is malformed. */
  TENON_ERROR_GRADIENT = 13,
  TENON_ERROR_DEVICE = 14,   /**< A device reported a fault. */
  TENON_ERROR_FOREIGN = 15,  /**< A callback threw an exception that is not Tenon's. */
  TENON_ERROR_DECLINED = 16, /**< From a kernel or copy handler: try the next one. */
  TENON_ERROR_LINALG = 17,   /**< A matrix is singular or indefinite, or an iteration failed. */
  TENON_ERROR_CAPTURE = 18,  /**< A function does something that a graph cannot hold. */
  TENON_ERROR_STOPPED = 19   /**< The host has asked for a run to stop. */
};

/** Makes an error, copying `message`. Never NULL: without memory, it is one that says so. */
TENON_API TenonError* tenon_error_new(TenonErrorCode code, const char* message);
TENON_API TenonErrorCode tenon_error_code(const TenonError* error);
/** The text lives as long as the error. */
TENON_API const char* tenon_error_message(const TenonError* error);
TENON_API void tenon_error_free(TenonError* error);
/** Copies a name from a file or a user for a message: spells out what a terminal would obey or
 *  garble, and cuts it to fit `size` bytes with its terminator. */
TENON_API void tenon_escape(const char* name, char* buffer, size_t size);

/* Dtypes */

typedef int32_t TenonDType;
enum {
  TENON_BOOL = 0,
  TENON_INT8 = 1,
  TENON_INT16 = 2,
  TENON_INT32 = 3,
  TENON_INT64 = 4,
  TENON_UINT8 = 5,
  TENON_UINT16 = 6,
  TENON_UINT32 = 7,
  TENON_UINT64 = 8,
  TENON_FLOAT16 = 9,
  TENON_BFLOAT16 = 10,
  TENON_FLOAT32 = 11,
  TENON_FLOAT64 = 12,
  TENON_COMPLEX64 = 13,
  TENON_COMPLEX128 = 14
};

/** A set of dtypes: bit `d` stands for dtype `d`. Where a struct has one, zero means the 15 from
 *  TENON_BOOL to TENON_COMPLEX128, and never a dtype of a later release. */
typedef uint64_t TenonDTypeSet;

/** The dtype's name as static text, or NULL if there is no such dtype. */
TENON_API const char* tenon_dtype_name(TenonDType dtype);
/** Bytes per element, or 0 if there is no such dtype. */
TENON_API size_t tenon_dtype_size(TenonDType dtype);
/** Reads a name or an alias, in any letter case. */
TENON_API TenonError* tenon_dtype_parse(const char* name, TenonDType* result);
/** The dtypes of a kind of the Array API's `isdtype`, such as "real floating" or "integral". */
TENON_API TenonError* tenon_dtype_kind(const char* kind, TenonDTypeSet* result);

typedef struct TenonFloatingInfo {
  int32_t bits;
  TenonDType dtype;
  double eps; /**< The gap between 1 and the next number. */
  double max;
  double min;
  double smallest_normal;
} TenonFloatingInfo;

typedef struct TenonIntegerInfo {
  int32_t bits;
  TenonDType dtype;
  uint64_t max;
  int64_t min;
} TenonIntegerInfo;

/** The limits of a floating dtype, or of a complex one's parts. */
TENON_API TenonError* tenon_finfo(TenonDType dtype, TenonFloatingInfo* result);
TENON_API TenonError* tenon_iinfo(TenonDType dtype, TenonIntegerInfo* result);

/* Devices */

typedef struct TenonDevice {
  char type[12]; /**< Such as "cpu" or "cuda", padded with at least one zero. */
  int32_t index;
} TenonDevice;

/** Reads "TYPE" or "TYPE:INDEX". It does not ask whether the device exists. */
TENON_API TenonError* tenon_device_parse(const char* name, TenonDevice* result);

/* Boxed values: the inputs and attributes of ops, and the options of plugins */

typedef int32_t TenonKind;
enum {
  TENON_KIND_NONE = 0,
  TENON_KIND_BOOL = 1,     /**< `integer`, zero or not. */
  TENON_KIND_INTEGER = 2,  /**< `integer` */
  TENON_KIND_UNSIGNED = 3, /**< `natural`, for numbers past INT64_MAX. */
  TENON_KIND_REAL = 4,     /**< `real` */
  TENON_KIND_COMPLEX = 5,  /**< `parts` */
  TENON_KIND_TEXT = 6,
  TENON_KIND_INTEGERS = 7,
  TENON_KIND_REALS = 8,
  TENON_KIND_DTYPE = 9,
  TENON_KIND_DEVICE = 10,
  TENON_KIND_TENSOR = 11,
  TENON_KIND_SCALAR = 12 /**< In a declaration only: any number, which keeps its kind. */
};

typedef struct TenonIntegers {
  const int64_t* data;
  size_t count;
} TenonIntegers;

typedef struct TenonReals {
  const double* data;
  size_t count;
} TenonReals;

/** A value owns nothing that it points to. */
typedef struct TenonValue {
  TenonKind kind;
  union {
    int64_t integer;
    uint64_t natural;
    double real;
    double parts[2];
    const char* text;
    TenonIntegers integers;
    TenonReals reals;
    TenonDType dtype;
    TenonDevice device;
    TenonTensor* tensor;
  } as;
} TenonValue;

#endif
