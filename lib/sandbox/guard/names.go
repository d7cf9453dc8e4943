package guard

import (
	"path/filepath"
	"slices"
	"strings"
)

// The names below are compared in lower case, since some file systems ignore case.
var (
	// secretFiles hold credentials, wherever they stand. So do .env files.
	secretFiles = strings.Fields(`.envrc .dev.vars .npmrc .netrc _netrc .pypirc .pgpass .my.cnf .git-credentials
		.vault-token .htpasswd .s3cfg .boto .dockercfg .terraformrc .sentryclirc`)
	// secretFolders are closed whole.
	secretFolders = []string{".ssh", ".gnupg"}
	// secretsByFolder have names that are secret only in one folder.
	secretsByFolder = map[string]string{
		"credentials": ".aws .cargo .gem git", "credentials.toml": ".cargo", "config.json": ".docker",
		"hosts.yml": "gh", "gradle.properties": ".gradle", "settings.xml": ".m2",
	}
	// exampleWords mark a .env file that is there to be copied.
	exampleWords = strings.Fields("example examples sample template tmpl tpl dist default defaults schema")

	// clientFiles are the files and folders of a project from which a client or
	// an editor takes commands. A test holds this to the table of clients.
	clientFiles = strings.Fields(`.mcp.json opencode.json opencode.jsonc mcporter.json
		.claude .codex .cursor .gemini .opencode .zed .cline .clinerules .devin .windsurf .openai
		.vscode .idea`)

	// packageFolders hold what a package manager installed. They are not
	// searched, and what is in them stays readable and removable.
	packageFolders = []string{"node_modules", "site-packages", "__pycache__"}
)

// A kind says why a name matters.
type kind int

const (
	ordinary kind = iota
	secret
	clientFile
	dotGit
	gitHead // its folder may be a bare repository
	socket
	unsearchable // a folder that may hold anything, and that a command could open again with chmod
)

// kindOf judges an entry of dir by its name alone.
func kindOf(dir, name string) kind {
	name = strings.ToLower(name)
	switch {
	case name == ".git":
		return dotGit
	case name == "head" && filepath.Base(dir) != ".git":
		return gitHead
	case slices.Contains(clientFiles, name):
		return clientFile
	case isEnvFile(name), slices.Contains(secretFiles, name), slices.Contains(secretFolders, name):
		return secret
	}
	if folders, ok := secretsByFolder[name]; ok && slices.Contains(strings.Fields(folders), filepath.Base(dir)) {
		return secret
	}
	return ordinary
}

// isEnvFile matches .env, .env.local and prod.env, but not .env.example.
func isEnvFile(name string) bool {
	if !strings.HasPrefix(name, ".env.") && !strings.HasSuffix(name, ".env") || name == "go.env" {
		return false
	}
	return !slices.ContainsFunc(strings.Split(name, "."), func(word string) bool {
		return slices.Contains(exampleWords, word)
	})
}

// IsSecretName reports whether a file of this path usually holds credentials.
func IsSecretName(path string) bool { return kindOf(filepath.Dir(path), filepath.Base(path)) == secret }

// IsReservedName reports whether a new file or folder of this path would give
// commands to a client, an editor or git.
func IsReservedName(path string) bool {
	k := kindOf("", filepath.Base(path))
	return (k == clientFile || k == dotGit) && !inPackage(path)
}

func inPackage(path string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(name string) bool {
		return slices.Contains(packageFolders, name)
	})
}
