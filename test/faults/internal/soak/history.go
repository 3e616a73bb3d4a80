//go:build unix

package soak

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Writer records one process's part of a history. It is safe for concurrent use.
type Writer[T any] struct{ file *os.File }

// NewWriter starts a new file in the history's directory.
func NewWriter[T any](dir string) (*Writer[T], error) {
	file, err := os.CreateTemp(dir, "*.history")
	return &Writer[T]{file}, err
}

// Write hands the record to the kernel before it returns, so that it survives kill -9.
// It panics if it cannot, since a history with holes proves nothing.
func (w *Writer[T]) Write(record T) {
	if err := json.NewEncoder(w.file).Encode(record); err != nil {
		panic(err)
	}
}

// Close closes the file.
func (w *Writer[T]) Close() error { return w.file.Close() }

// Reader follows a history while it is written.
type Reader[T any] struct {
	dir     string
	offsets map[string]int64
}

// NewReader returns a Reader at the start of the history in dir.
func NewReader[T any](dir string) *Reader[T] {
	return &Reader[T]{dir: dir, offsets: map[string]int64{}}
}

// Read calls each for every record that is new since the last Read, in order for each Writer.
func (r *Reader[T]) Read(each func(T)) error {
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".history" {
			err = errors.Join(err, r.readFile(entry.Name(), each))
		}
	}
	return err
}

func (r *Reader[T]) readFile(name string, each func(T)) error {
	file, err := os.OpenInRoot(r.dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(r.offsets[name], io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // half a line is still being written, or its writer was killed
		}
		var record T
		if err := errors.Join(err, json.Unmarshal(line, &record)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		r.offsets[name] += int64(len(line))
		each(record)
	}
}
