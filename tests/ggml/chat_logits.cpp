// Feeds llama.cpp a fixed chat in one of several ways, and writes its tokens' logits to stdout.
//
//   chat_logits MODEL THREADS TOKENS_AT_ONCE CHATS DRAFTED
//
// Other chats share the first tokens with it, and then go their own ways. After each batch, DRAFTED
// wrong tokens are tried and taken back.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "llama.h"

namespace {

constexpr int kTokens = 24;
constexpr int kSharedTokens = 6;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "chat_logits: cannot %s\n", what);
  std::exit(1);
}

}  // namespace

int main(int count, char** words) {
  Require(count == 6, "read the arguments");
  const int at_once = std::stoi(words[3]);
  const int chats = std::stoi(words[4]);
  const int drafted = std::stoi(words[5]);
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(words[1], llama_model_default_params());
  Require(model != nullptr, "load the model");
  llama_context_params params = llama_context_default_params();
  params.n_ctx = 256 * chats;
  params.n_batch = params.n_ubatch = 128;
  params.n_seq_max = chats;
  params.n_rs_seq = drafted == 0 ? 0 : at_once + drafted - 1;
  params.n_threads = params.n_threads_batch = std::stoi(words[2]);
  llama_context* context = llama_init_from_model(model, params);
  Require(context != nullptr, "make a context");
  llama_memory_t memory = llama_get_memory(context);
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));

  llama_batch batch = llama_batch_init(128, 0, 1);
  for (int first = 0, end = 0; first < kTokens; first = end) {
    end = std::min(first + at_once, first < kSharedTokens ? kSharedTokens : kTokens);
    const int speaking = first < kSharedTokens ? 1 : chats;
    for (int chat = 1; first == kSharedTokens && chat < chats; ++chat) {
      llama_memory_seq_cp(memory, 0, chat, -1, -1);
    }
    batch.n_tokens = 0;
    for (int chat = 0; chat < speaking; ++chat) {
      for (int position = first; position < end + drafted; ++position) {
        const int i = batch.n_tokens++;
        batch.token[i] = (position * 37 + chat * 11 + (position < end ? 1 : 2)) % vocabulary;
        batch.pos[i] = position;
        batch.n_seq_id[i] = batch.logits[i] = 1;
        batch.seq_id[i][0] = chat;
      }
    }
    Require(llama_decode(context, batch) == 0, "decode");
    for (int i = 0; i < end - first; ++i) {
      std::fwrite(llama_get_logits_ith(context, i), sizeof(float), vocabulary, stdout);
    }
    for (int chat = 0; drafted > 0 && chat < speaking; ++chat) {
      Require(llama_memory_seq_rm(memory, chat, end, -1), "take back a draft");
    }
  }
  llama_batch_free(batch);
  llama_free(context);
  llama_model_free(model);
}
