/* The C ABI of tensor files: .npy, .npz and safetensors, and for reading GGUF.
 *
 * A file is read in the format that its content shows, and written in the one that its path's
 * extension names. The tensor of a .npy file has the file's name, without folder and extension.
 * A path to read may also be the JSON index of a checkpoint in shards, or a checkpoint's folder.
 */
#ifndef TENON_C_FILES_H
#define TENON_C_FILES_H

#include <tenon/c/base.h>

typedef struct TenonFileReader TenonFileReader;
typedef struct TenonFileWriter TenonFileWriter;

typedef int32_t TenonFileFormat;
enum { TENON_FILE_NPY = 1, TENON_FILE_NPZ = 2, TENON_FILE_SAFETENSORS = 3, TENON_FILE_GGUF = 4 };

/** The format that a path's extension names, in any letter case. The file need not exist. */
TENON_API TenonError* tenon_file_format(const char* path, TenonFileFormat* result);

typedef struct TenonFileEntry {
  const char* name;
  TenonDType dtype;
  int32_t rank;
  const int64_t* shape;
} TenonFileEntry;

typedef struct TenonMetadataItem {
  const char* key;
  const char* value;
} TenonMetadataItem;

typedef struct TenonLoadOptions {
  size_t size;
  const TenonDType* dtype;   /**< Converts to this while reading. NULL keeps the file's dtype. */
  const TenonDevice* device; /**< NULL is the default device. */
  /** If not zero, a tensor whose bytes the CPU can use as they lie is a read-only view of the
   *  mapped file, and any other is read. Nobody may shorten the file while such a view lives. */
  int64_t map;
  /** If not zero, a value out of the range of `dtype` is cast as any other. Else it is an error. */
  int64_t allow_overflow;
  int64_t frozen; /**< If not zero, the tensor is as from tenon_tensor_freeze, without its copy. */
} TenonLoadOptions;

typedef struct TenonSaveOptions {
  size_t size;
  const TenonMetadataItem* metadata; /**< Only safetensors has metadata. */
  size_t metadata_count;
  int64_t compress; /**< If not zero, deflates the tensors. Only .npz can. */
  /** If not zero, a value out of the range of its entry's dtype is cast. Else it is an error. */
  int64_t allow_overflow;
} TenonSaveOptions;

/* One tensor. Here and below, `options` may be NULL. */

/** Reads the tensor of a file that holds exactly one, in any format. */
TENON_API TenonError* tenon_file_load(TenonRuntime* runtime, const char* path,
                                      const TenonLoadOptions* options, TenonTensor** result);
/** Saves one tensor, atomically. Where the format has names, it is named as in a .npy file. */
TENON_API TenonError* tenon_file_save(const char* path, TenonTensor* tensor,
                                      const TenonSaveOptions* options);

/* Reading one tensor at a time */

/** A part of a sound file that is no tensor to Tenon, such as an array of text. */
typedef struct TenonUnreadableMember {
  /** Of the error that reading it gives: TENON_ERROR_FORMAT if it is no array at all. */
  TenonErrorCode code;
  const char* name;
  const char* reason;
} TenonUnreadableMember;

/** What a file's headers say, in their order. */
typedef struct TenonFileContents {
  size_t size;
  TenonFileFormat format;
  const TenonFileEntry* entries;
  size_t entry_count;
  const TenonMetadataItem* metadata;
  size_t metadata_count;
  const TenonUnreadableMember* unreadable; /**< None of these is among the entries. */
  size_t unreadable_count;
  const char* const* paths; /**< The files that are read: one, or an index and its shards. */
  size_t path_count;
} TenonFileContents;

/** Opens a file and checks its headers. The reader keeps this file if the path is replaced. */
TENON_API TenonError* tenon_file_reader_new(const char* path, TenonFileReader** result);
/** They live as long as the reader. */
TENON_API const TenonFileContents* tenon_file_reader_contents(const TenonFileReader* reader);
TENON_API TenonError* tenon_file_reader_read(const TenonFileReader* reader, TenonRuntime* runtime,
                                             const char* name, const TenonLoadOptions* options,
                                             TenonTensor** result);
/** The encoding of a tensor as static text, such as "q4_0", or NULL if it has none. An encoded
 *  tensor's entry says float32, and reading it decodes it. */
TENON_API TenonError* tenon_file_reader_encoding(const TenonFileReader* reader, const char* name,
                                                 const char** result);
/** Gives the bytes of an encoded tensor as uint8, with their encoding. The options have no dtype.
 */
TENON_API TenonError* tenon_file_reader_read_encoded(const TenonFileReader* reader,
                                                     TenonRuntime* runtime, const char* name,
                                                     const TenonLoadOptions* options,
                                                     const char** encoding, TenonTensor** result);

typedef struct TenonText {
  const char* data; /**< It may hold zeros. */
  size_t bytes;
} TenonText;

/** An item of metadata with its type. Only GGUF has others than one text. */
typedef struct TenonMetadataValue {
  size_t size;
  TenonKind kind; /**< Bool, integer, real or text; or for a uint64 past INT64_MAX, unsigned. */
  int32_t is_list;
  size_t count;
  const int64_t* integers; /**< The one of these three that suits the kind has `count` members. */
  const double* reals;
  const TenonText* texts;
} TenonMetadataValue;

/** Gives NULL if there is no such key. The result lives as long as the reader. */
TENON_API TenonError* tenon_file_reader_value(const TenonFileReader* reader, const char* key,
                                              const TenonMetadataValue** result);
TENON_API void tenon_file_reader_free(TenonFileReader* reader);

/* Writing one tensor at a time */

/** Begins a file that will hold these entries. Nothing at `path` changes until the commit. */
TENON_API TenonError* tenon_file_writer_new(const char* path, const TenonFileEntry* entries,
                                            size_t entry_count, const TenonSaveOptions* options,
                                            TenonFileWriter** result);
/** Supplies one entry, in any order. The tensor has its shape, and any dtype, layout and device. */
TENON_API TenonError* tenon_file_writer_write(TenonFileWriter* writer, const char* name,
                                              TenonTensor* tensor);
/** Puts the file in place, atomically, once every entry is written. */
TENON_API TenonError* tenon_file_writer_commit(TenonFileWriter* writer);
/** Discards what was written, unless it was committed. */
TENON_API void tenon_file_writer_free(TenonFileWriter* writer);

#endif
