// Makes the BLAS calls that a file lists, in the file's own memory, and writes that back.
#include <stdint.h>
#include <stdio.h>
#include <windows.h>

// Every BLAS argument of a floating type comes after the fourth, so Windows passes all as words.
typedef uint64_t Word;
typedef void Routine(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                     Word, Word, Word, Word, Word);

struct Call {
  char name[48];
  Word words[18];
};

struct Image {
  void* address;  // where its pointers expect it
  size_t bytes;
  const struct Call* calls;
  size_t count;
};

int main(void) {
  struct Image image;
  FILE* file = fopen("image", "r+b");
  if (file == NULL || fread(&image, sizeof image, 1, file) != 1) return 1;
  void* memory = VirtualAlloc(image.address, image.bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (memory == NULL || fread(memory, image.bytes, 1, file) != 1) return 2;
  HMODULE library = LoadLibraryA("innertile_blas.dll");
  for (size_t i = 0; i < image.count; ++i) {
    Routine* routine = (Routine*)(void*)GetProcAddress(library, image.calls[i].name);
    if (routine == NULL) return 3;
    const Word* w = image.calls[i].words;
    routine(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
            w[14], w[15], w[16], w[17]);
  }
  const int is_written = fseek(file, 0, SEEK_SET) == 0 && fwrite(memory, image.bytes, 1, file) == 1;
  return fclose(file) == 0 && is_written ? 0 : 4;
}
