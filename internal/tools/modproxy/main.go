// Modproxy packs a module's directory as one version in a file GOPROXY. It
// fails on any file that a public proxy would refuse.
//
//	modproxy MODULE VERSION SOURCE_DIR PROXY_DIR
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: modproxy MODULE VERSION SOURCE_DIR PROXY_DIR")
	}
	if err := publish(module.Version{Path: os.Args[1], Version: os.Args[2]}, os.Args[3], os.Args[4]); err != nil {
		log.Fatal("modproxy: ", err)
	}
}

func publish(m module.Version, source, proxy string) error {
	var archive bytes.Buffer
	if err := zip.CreateFromDir(&archive, m, source); err != nil {
		return err
	}
	goMod, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return err
	}
	escaped, err := module.EscapePath(m.Path)
	if err != nil {
		return err
	}
	dir := filepath.Join(proxy, escaped, "@v")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(dir, name), data, 0o644) }
	return errors.Join(
		write("list", []byte(m.Version+"\n")),
		write(m.Version+".info", fmt.Appendf(nil, `{"Version":%q}`, m.Version)),
		write(m.Version+".mod", goMod),
		write(m.Version+".zip", archive.Bytes()),
	)
}
