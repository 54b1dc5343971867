/* Writing a folder that transformers loads: safetensors weights, and their side files. */
#ifndef CLI_MODEL_FOLDER_H
#define CLI_MODEL_FOLDER_H

#include "side_files.h"
#include "writing.h"

/* Whether OUT asks for one: it is a folder or ends in a slash, and the format is safetensors. */
bool is_model_folder(const char *path, const struct output_options *options);

/* As write_file, where `write` writes the weights. The folder is made if need be. The side files are put in
 * place once the weights are, and a failure before that leaves nothing. */
enum outcome write_model_folder(const char *path, const struct side_files *files, h5ckpt_save_options save,
                                const char *activity, writer write, void *context);

#endif
